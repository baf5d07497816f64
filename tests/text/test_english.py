"""English is said as a reader says it. The cases are model-written."""

from pathlib import Path

import pytest

from tests.text.phones import our_phones, phones_alone

pytestmark = pytest.mark.usefixtures("espeak")

LINES = Path(__file__).with_name("english_cases.txt").read_text(encoding="utf-8").splitlines()
CASES = [line.split(" => ") for line in LINES if " => " in line]
# espeak-ng reduces some sounds in words, but not in digits.
ALIKE = str.maketrans({"ɾ": "t", "ᵻ": "ɪ", "ə": "ɪ", "ɔ": "o", "ː": None, "ʔ": "t"})


def sound(phones):
    return "".join(phones).translate(ALIKE)


@pytest.mark.parametrize(("written", "spoken"), CASES)
def test_each_kind_of_token_is_said_as_a_reader_says_it(written, spoken):
    assert sound(our_phones(written)) == sound(phones_alone(spoken))
