import pytest

from wavenet import InputError
from wavenet.config.speakers import Speakers, blend_weights, names_one_voice

LABELS = ["ann", "bob", "c++", "a:1", "Lee, J", "ann:1+bob:1"]
SPEAKERS = Speakers({label: row for row, label in enumerate(LABELS)}, len(LABELS))


@pytest.mark.parametrize(
    "blend, shares",
    [
        ("ann:0.7+bob:0.3", {0: 0.7, 1: 0.3}),
        ({"ann": 3, 1: 1}, {0: 0.75, 1: 0.25}),
        ("ann+bob", {0: 0.5, 1: 0.5}),
        ("ann:1e+0+ann:1+bob:2", {0: 0.5, 1: 0.5}),
        ("c++:1+a:1:3", {2: 0.25, 3: 0.75}),
        ("a:1", {3: 1}),
        ("ann:1+bob:1", {5: 1}),
    ],
)
def test_shares_add_up_to_one_and_a_stored_label_wins(blend, shares):
    assert blend_weights(blend, SPEAKERS) == pytest.approx(shares)


@pytest.mark.parametrize(
    "blend, message",
    [
        ("ann:0.5+zed:0.5", "not trained on the speaker zed"),
        ("ann:much+bob:1", "weight of ann in a blend must be a finite number"),
        ("ann:-1+bob:2", "0 or more"),
        ("ann:nan", "finite"),
        ({"ann": float("inf")}, "finite"),
        ({"ann": "1"}, "finite"),
        ("ann:0+bob:0", "above 0"),
        ({}, "above 0"),
    ],
)
def test_bad_blends_are_explained(blend, message):
    with pytest.raises(InputError, match=message):
        blend_weights(blend, SPEAKERS)


def test_a_comma_separates_voices_unless_it_is_in_a_label():
    assert names_one_voice("Lee, J:1+ann:2", SPEAKERS)
    assert not names_one_voice("ann:1,bob:1", SPEAKERS) and not names_one_voice("ann,bob", SPEAKERS)


def test_a_long_blend_takes_a_few_look_ups_for_each_name(monkeypatch):
    speakers = Speakers({f"s{row}": row for row in range(100)}, 100)
    asked = []
    knows = Speakers.knows
    monkeypatch.setattr(Speakers, "knows", lambda *given: asked.append(given) or knows(*given))
    assert len(blend_weights("+".join(f"{label}:2" for label in speakers.ids), speakers)) == 100
    assert len(asked) < 1000
