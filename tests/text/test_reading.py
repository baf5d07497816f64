"""From text to phones, through the real espeak-ng."""

import os
import random
import re
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import execute
from tests.text.phones import our_phones, phones_alone
from wavenet.config.condition import TEXT_CHANNELS
from wavenet.errors import InputError
from wavenet.text.espeak import pronounce
from wavenet.text.languages import find_language, unreadable_words
from wavenet.text.paragraphs import Pause
from wavenet.text.phones import PAUSE, nearest_phone
from wavenet.text.reading import read_sentences
from wavenet.text.utterance import Delivery, utterances

pytestmark = pytest.mark.usefixtures("espeak")


def cut(text, language="en-us"):
    """The sentences, parted by a bar, with the mark that ends each clause."""
    sentences = read_sentences(text, language)
    return "|".join("".join(c.text + c.mark for c in each.clauses) for each in sentences)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Mr. J. R. Smith left. So did I. Why?", "Mr. J. R. Smith left.|So did I.|Why."),
        ("He met M. Cosquin and John F. Kennedy.", "He met M. Cosquin and John F. Kennedy."),
        ("Take vitamin C. Then rest.", "Take vitamin C.|Then rest."),
        ("Plan B. It failed. Plan C. Doctors came.", "Plan B.|It failed.|Plan C.|Doctors came."),
        ("Come at 5 p.m. Bring food", "Come at 5 P.M.|Bring food."),
        ("At 5 p.m. Monday we had 1,000.5 tons", "At 5 P.M Monday we had 1,000.5 tons."),
        ("The U.S. Army left the U.S. It sailed", "The U.S. Army left the U.S.|It sailed."),
        ("It is true.[1] It is.² So[3] it is", "It is true.|It is.|So[3] it is."),
        ('"Really?" she said; "no!"', '"Really?|she said,"no.'),
        ("‘Go. Now.’ He went.Then he came.", "‘Go.|Now.|He went.|Then he came."),
        ("Wait... what? No… Never", "Wait,what.|No.|Never."),
        ("ok. i will. bye", "ok.|i will.|bye."),
        ("well—no (or yes) - maybe friend(s)", "well,no,or yes,maybe friend(s)."),
        ("See a.com/x-1?b=10-15. Ok", "See a.com/x-1?b=10 to 15.|Ok."),
        ("See https://a.com/1-2. Ok", "See https://a.com/1-2.|Ok."),
        ("One line\r\nruns on", "One line runs on."),
        ("an exam-\nple, well-\nknown and well-known", "an example,well-known and well-known."),
        ("co\N{SOFT HYPHEN}ﬀee cafe\u0301 𝐛𝐨𝐥𝐝 ＯＫ", "coffee café bold OK."),
        ("it is *so* __good__, `really` :)", "it is so good,really."),
        ("[The docs](http://a.b) ![a cat](c.png) &amp; more", "The docs a cat & more."),
        ("> One two\n> three.\n>\n> > Four.", "One two three.|Four."),
        ("- [ ] tea\n- eggs\n\n1. First\n2. Second", "tea.|eggs.|1,First.|2,Second."),
        ("2 cups flour\n1 egg\nAnn: hi", "2 cups flour.|1 egg.|Ann,hi."),
        ("an inter-\n\fnational un**believ**able", "an international unbelievable."),
        ("Press [Enter](twice)", "Press [Enter],twice."),
        ("|1|200|", "1,200."),
        ("On Friday. Saturday was worse", "On Friday.|Saturday was worse."),
        ("• tea\n• eggs", "tea.|eggs."),
        ("| a | b |\n|---|---|\n| c | d |", "a,b.|c,d."),
        ("[Ann]: Hello\n\n~~~ The End ~~~", "[Ann],Hello.|The End."),
        ("```sh\nmake it\n```\n\n    Set in.", "make it.|Set in."),
    ],
)
@pytest.mark.tf1
def test_text_is_cleaned_and_cut_where_a_reader_pauses(text, expected):
    assert cut(text) == expected


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("cmn", "你好，世界。再见？", "你好,世界.|再见?"),
        ("de", "Am 3. Mai kam z. B. Dr. Lee. Er ging.", "Am 3. Mai kam z. B. Dr. Lee.|Er ging."),
        ("fr", "« Oui ! » dit-il. M. Dupont ? Non.", "« Oui,dit-il.|M. Dupont?|Non."),
        ("ru", "Это я. Он тут.", "Это я.|Он тут."),
        ("el", "Τι κάνεις; Καλά· ναι.", "Τι κάνεις?|Καλά,ναι."),
        ("hy", "Ինչպե՞ս ես։ Լավ", "Ինչպե՞ս ես?|Լավ."),
        ("ur", "سلام۔ ٹھیک؟ ہاں، جی", "سلام.|ٹھیک?|ہاں,جی."),
        ("hi", "नमस्ते। ठीक॥ हाँ", "नमस्ते.|ठीक.|हाँ."),
        ("am", "ሰላም። ደህና ነህ፧ አዎ፣ ነው", "ሰላም.|ደህና ነህ?|አዎ,ነው."),
    ],
)
def test_each_script_has_its_own_marks(language, text, expected):
    assert cut(text, language) == expected


@pytest.mark.parametrize("scene_break", ["* * *", "***", "---", "#", "⁂", "~ ~ ~", "• • •"])
@pytest.mark.parametrize("heading", ["## Usage\n", "\nUsage\n=====\n", "\nUsage\n\n"])
def test_headings_paragraphs_and_scenes_have_their_own_pauses(heading, scene_break):
    text = f"One. Two.\n\nThree.\n{heading}Four.\n\n{scene_break}\n\nFive."
    assert cut(text) == "One.|Two.|Three.|Usage.|Four.|Five."
    pauses = [each.pause.name for each in read_sentences(text, "en-us")][1:]
    assert pauses == ["SENTENCE", "PARAGRAPH", "HEADING", "HEADING", "SCENE"]
    assert Pause.SENTENCE < Pause.PARAGRAPH < Pause.HEADING < Pause.SCENE


def test_a_page_without_empty_lines_has_paragraphs_where_its_lines_are_short():
    page = "The Storm\nIt was a dark and stormy night, and the rain fell on\nLondon.\nNobody slept."
    pauses = [each.pause for each in read_sentences(page, "en-us")][1:]
    assert pauses == [Pause.HEADING, Pause.PARAGRAPH]


@pytest.mark.parametrize(
    ("written", "spoken"), [("[[h@loU]]", "h@loU"), ("go \x01200S on", "go 200S on")]
)
def test_text_is_never_obeyed(written, spoken):
    assert our_phones(written) == phones_alone(spoken)


def test_markup_is_read_out():
    assert "b ɹ eɪ k" in " ".join(our_phones('<break time="9s"/>'))


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("es", "el 1º y la 2ª"),
        ("fa", "خانه\u200cها می\u200cروم نامه\u200cای"),
        ("hi", "क्\u200dष \u095bरा"),
        ("ru", "за\u0301мок № 5"),
        ("tr", "IŞIK İÇİN"),
        ("uz", "oʻzbek"),
        ("cmn-latn-pinyin", "我有100，200个"),
        ("de", "der 3., nicht"),
        ("en-us", "some, e.g., this"),
        ("de", "2π und 10 000"),
    ],
)
def test_what_espeak_reads_well_is_not_cleaned(language, text):
    assert our_phones(text, language) == phones_alone(text, language)


# The first and last letter of an alphabet, and the languages that it is tried on beside Latin.
ALPHABETS = {
    "ая": "ba be bg cv kk ky mk nog ru sr tt uk",
    "αω": "el grc",
    "աֆ": "hy hyw",
    "აჰ": "ka",
    "بغ": "ar fa sd ug ur",
    "कह": "hi kok mr ne",
    "কন": "as bn bpy",
    "ሀቀ": "am",
    "가힣": "ko",
    "あん": "ja",
    "一乙": "cmn yue",
}


def test_text_that_needs_no_rule_keeps_its_phones_in_every_language():
    rows = execute(["espeak-ng", "--voices"]).stdout.splitlines()[1:]
    languages = sorted({row.split()[4].rpartition("/")[2] for row in rows})
    assert len(languages) > 100
    for language in languages:
        draw = random.Random(language)
        ends = [key for key, own in ALPHABETS.items() if language.split("-")[0] in own.split()]
        own = [[chr(i) for i in range(ord(first), ord(last) + 1)] for first, last in ends]
        alphabets = [*own, "aeioubdfgklmnprst", "aeiouéñüçbdgklmnst"]
        words = [
            "".join(draw.choices(draw.choice(alphabets), k=draw.randint(3, 6))) for _ in range(14)
        ]
        words[draw.randrange(1, 14)] = str(draw.randrange(1000))
        text = "{} {} {} {}, {} {} {}. {} {} {} {}; {} {} {}?".format(*words)
        text = re.sub(r"(^|\. )(\w)", lambda start: start[1] + start[2].upper(), text)
        alone = " ".join(phones_alone(text, language))
        mended = {"de": alone.replace("??", "ʊɐ"), "da": alone.replace("?", "ʔ")}
        assert " ".join(our_phones(text, language)) == mended.get(language, alone), (language, text)


# None of these has the "ʒ" of "beige".
FILLERS = [
    "1234567890",
    "b b b b b",
    "7.777777777777777777",
    "www" * 9,
    "$5-10",
    "**",
    "\n",
    "\n\n",
]
FILLERS += [",", "?", "(", "—", "> ", "- ", "# ", "1.", "[1]", "😀", "10²", "_", "|", "9" * 45, "`"]


@given(st.lists(st.sampled_from([*FILLERS, *["beige"] * 8]), max_size=120), st.integers(1, 4))
def test_no_word_of_a_text_is_lost_whatever_its_length(parts, repeats):
    text = " ".join(part for part in parts for _ in range(repeats)) + " beige"
    assert our_phones(text).count("ʒ") == text.count("beige")


@pytest.mark.parametrize("language", ["en-us", "de", "it"])
@pytest.mark.parametrize(
    ("text", "word", "times"),
    [
        (" ".join(["1234567897"] * 14 + ["beige"]), "beige", 1),
        ("3." + "7" * 50, "7", 50),
        ("7" * 300, "7", 300),
        ("b b b b b b", "b", 6),
        ("B-B-B-B-B-B-B", "b", 7),
        ("beige " * 2_000, "beige", 2_000),
    ],
    ids=["numbers", "decimals", "digits", "letters", "hyphens", "words"],
)
def test_what_espeak_would_cut_short_is_all_said(language, text, word, times):
    start = "".join(phones_alone(word, language)[:2]).rstrip("ː")
    assert "".join(our_phones(text, language)).count(start) >= times


def test_a_text_without_punctuation_comes_in_parts():
    assert max(map(len, cut("word " * 2_000).split("|"))) < 700


def test_lists_that_nest_too_deeply_to_be_read_are_refused():
    with pytest.raises(InputError, match="levels deep"):
        cut("> " * 80 + "lost")


@pytest.mark.slow
def test_long_runs_of_one_mark_take_linear_time():
    """Time in the square of this length would be hours, so the limit is no test of speed."""
    marks = [*"!_.*-,1 \n#a(I", "1,", "1-", "a.", "a-", ". ", "! ", '."', "[1]"]
    script = f"""
from wavenet.text.reading import read_sentences
for mark in {marks!r}:
    assert list(read_sentences("one" + mark * 30_000 + "two", "en-us"))
"""
    execute([sys.executable, "-c", script], cwd=os.path.dirname(__file__) + "/../..", timeout=120)


def test_other_languages_have_their_own_phones_and_tones():
    assert our_phones("kurz", "de") == ["k", "ʊɐ", "ts"]
    assert "(" not in "".join(our_phones("le weekend", "fr"))
    for language, text in (("vi", "ba bà bá"), ("cmn-latn-pinyin", "妈 麻 骂 3 马")):
        (words,) = pronounce([text], language)
        tones = [max(phone.tone for phone in word) for word in words]
        assert tones == ([1, 2, 3] if language == "vi" else [1, 2, 4, 1, 3])


def test_a_voice_that_learnt_merged_tones_still_gets_those():
    ((first, fourth),) = pronounce(["妈骂"], "cmn-latn-pinyin", mends=False)
    assert first == fourth


@given(st.lists(st.text(max_size=300), min_size=1, max_size=4))
def test_any_text_keeps_its_place_among_the_others(texts):
    sentences = (read_sentences(text, "en-us") for text in [*texts, "Go"])
    *others, last = utterances([[c for s in own for c in s.clauses] for own in sentences], "en-us")
    assert list(last.phones) == [PAUSE, "ɡ", "oʊ", PAUSE]
    for utterance in filter(None, others):
        durations = np.ones((len(utterance.phones), 3), int)
        conditions = Delivery(utterance, durations, np.full(durations.sum(), 5)).conditions().of()
        assert conditions.shape == (durations.sum(), TEXT_CHANNELS) and np.abs(conditions).max() < 4


@given(st.text("0129 .,:-–/$%°'\"IVXamMsk²½x<(", max_size=14))
def test_no_mix_of_numbers_and_signs_trips_a_rule(text):
    assert "beige" in cut(f"{text} beige")


@pytest.mark.parametrize(
    ("text", "models_own", "language"),
    [
        ("The two men shook hands for the twentieth time that evening.", None, "en-us"),
        ("The two men shook hands for the twentieth time that evening.", "en-gb", "en-gb"),
        ("Am Abend gaben sich die beiden Männer noch einmal die Hand.", "en-us", "de"),
        ("那天晚上，这两个人又一次握了手，然后他们就回家了。", None, "cmn-latn-pinyin"),
    ],
)
@pytest.mark.tf1
def test_the_language_is_found_from_the_text(text, models_own, language):
    assert find_language([text], models_own, "a table") == language


def test_a_language_that_is_in_doubt_is_asked_for():
    with pytest.raises(InputError, match=r"cannot tell the language.*Give it as"):
        find_language(["ma", "do", "1 2 3"], None, "a table")


def test_words_that_espeak_can_only_describe_are_found():
    assert unreadable_words(["日本語です", "こんにちは", "2π OK"], "ja") == ["日本語です", "", ""]
    assert unreadable_words(["привет hello"], "ru") == [""]


@pytest.mark.parametrize(
    ("text", "language"), [("Hawaiʻi ʻōlelo", "haw"), ("Hawaiʻi", "en-us"), ("コーヒー", "ja")]
)
def test_a_modifier_letter_is_not_judged_apart_from_its_word(text, language):
    assert unreadable_words([text], language) == [""]


@pytest.mark.parametrize(
    ("unseen", "near"), [("ʒ", "z"), ("ʔ", "k"), ("ɪɹ", "ɪ"), ("y", "iː"), ("ɑ̃", "ɑː"), ("n̩", "n")]
)
def test_an_unheard_phone_maps_to_a_near_one(unseen, near):
    assert nearest_phone(unseen, [PAUSE, "z", "s", "k", "ɡ", "ɪ", "iː", "ɑː", "n", "m"]) == near


def test_a_missing_program_or_language_is_explained(monkeypatch):
    with pytest.raises(InputError, match=r"no language xx.*--voices"):
        our_phones("a", "xx")
    monkeypatch.setenv("PATH", os.getcwd())
    with pytest.raises(InputError, match="apt install espeak-ng"):
        our_phones("a")
