"""From text to phones, through the real espeak-ng."""

import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.internals import (
    PAUSE,
    TEXT_CHANNELS,
    Delivery,
    nearest_phone,
    pronounce,
    sentences,
    utterances,
)
from wavenet.errors import InputError

pytestmark = pytest.mark.usefixtures("espeak")


def cut(text):
    return ["".join(c.text + c.mark for c in each) for each in sentences(text, "en-us")]


def phones(text, language="en-us"):
    """With _ for each pause that is made."""
    spoken = filter(None, utterances(list(sentences(text, language)), language))
    return " ".join(phone for each in spoken for phone in each.phones[~each.is_optional])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Mr. J. R. Smith left. So did I. Why?", ["Mr. J. R. Smith left.", "So did I.", "Why?"]),
        ("At 3:30 p.m. we had 1,000.5 tons", ["At 3:30 p.m. we had 1,000.5 tons."]),
        ('"Really?" she said; "no!"', ['"Really,she said,"no.']),
        ("A title\n\nOne line\r\nruns on", ["A title.", "One line runs on."]),
        ("well—no (or yes) - maybe", ["well,no,or yes,maybe."]),
        (
            "See Fig. 5 on Jan. 3. It is no. 3 left",
            ["See Fig. 5 on Jan. 3.", "It is no.", "3 left."],
        ),
        ("IS IT? IT IS. GO", ["is it?", "it is.", "go."]),
        ("milk\n- tea\n- eggs", ["milk.", "- tea.", "- eggs."]),
        ("1½ by 10² µm in C#, 2*3", ["1½ by 10² µm in C#,2*3."]),
        ("你好，世界。再见？", ["你好,世界.", "再见?"]),
    ],
)
def test_text_is_cut_where_a_reader_pauses(text, expected):
    assert cut(text) == expected


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("Dr. Lee has 21", "doctor Lee has twenty one"),
        ("$4.50 or £1", "4 dollars 50 cents or 1 pound"),
        ("$1.5 million", "1.5 million dollars"),
        ("$5k or $.50 or $3 trillion", "5 thousand dollars or 50 cents or 3 trillion dollars"),
        ("1914–1918 was –5, or 10\u202f000", "1914 to 1918 was minus 5, or 10000"),
        ("CHAPTER XIV", "chapter 14"),
        ("Ms. Li vs. Al Jr. on Elm St.", "Miz Li versus Al Junior on Elm Street"),
        ("No. 5", "number five"),
        ("IT IS US", "it is us"),
        ("it is *so* _good_", "it is so good"),
        ("co\N{SOFT HYPHEN}ﬀee", "coffee"),
        ("-v de --help", "v de, help"),
        ("[[h@loU]]", "h@loU"),
        ("go \x01200S on", "go 200S on"),
    ],
)
def test_text_is_read_as_a_reader_would_and_never_obeyed(written, spoken):
    assert phones(written) == phones(spoken)


def test_markup_is_read_out():
    assert "b ɹ eɪ k" in phones('<break time="9s"/>')


def test_other_languages_have_their_own_phones_and_tones():
    assert phones("ich", "de") == "_ ɪ ç _"
    ((first, second),) = pronounce(["bà bá"], "vi")
    assert first[1].symbol == second[1].symbol and first[1].tone != second[1].tone
    assert "(" not in phones("le weekend", "fr")


@given(st.lists(st.text(max_size=300), min_size=1, max_size=4))
def test_any_text_keeps_its_place_among_the_others(texts):
    clauses = [[c for each in sentences(text, "en-us") for c in each] for text in [*texts, "Go"]]
    *others, last = utterances(clauses, "en-us")
    assert list(last.phones) == [PAUSE, "ɡ", "oʊ", PAUSE]
    for utterance in filter(None, others):
        durations = np.ones((len(utterance.phones), 3), int)
        conditions = Delivery(utterance, durations, np.full(durations.sum(), 5)).conditions()
        assert conditions.shape == (durations.sum(), TEXT_CHANNELS) and np.abs(conditions).max() < 4


def test_a_text_without_punctuation_loses_no_word_and_comes_in_parts():
    parts = cut("word " * 2_000)
    assert "".join(parts).count("word") == 2_000 and max(map(len, parts)) < 700


@pytest.mark.parametrize(
    ("unheard", "near"), [("ʒ", "z"), ("ʔ", "k"), ("ɪɹ", "ɪ"), ("y", "iː"), ("ɑ̃", "ɑː"), ("n̩", "n")]
)
def test_an_unheard_phone_maps_to_a_near_one(unheard, near):
    assert nearest_phone(unheard, [PAUSE, "z", "s", "k", "ɡ", "ɪ", "iː", "ɑː", "n", "m"]) == near


def test_a_missing_program_or_language_is_explained(monkeypatch):
    with pytest.raises(InputError, match=r"no language xx.*--voices"):
        phones("a", "xx")
    monkeypatch.setenv("PATH", os.getcwd())
    with pytest.raises(InputError, match="apt install espeak-ng"):
        phones("a")
