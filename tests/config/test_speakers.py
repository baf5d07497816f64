import pytest

from wavenet import InputError
from wavenet.config.speakers import Speakers


def test_numbered_labels_take_their_numbers():
    assert Speakers().extended(["p7", "p225"], True) == Speakers({"p7": 7, "p225": 225}, 226)


def test_labels_keep_their_ids_as_others_join():
    first = Speakers().extended(["cy", "bob"], False)
    assert first.extended(["ann", "cy"], False) == Speakers({"bob": 0, "cy": 1, "ann": 2}, 3)


def test_a_numbered_speaker_adds_one_row_to_named_ones_and_its_number_still_finds_it():
    named = Speakers().extended("abcdefghij", False).extended(["p226", "p3"], True)
    assert named.cardinality == 12
    assert [named.find(each) for each in ("p226", 226, "226", 10, "p3")] == [10, 10, 10, 10, 11]
    numbered = Speakers().extended(["p225"], True).extended(["p230", "p7"], True)
    assert numbered == Speakers({"p225": 225, "p230": 230, "p7": 7}, 231)


def test_absurd_id_is_refused():
    with pytest.raises(InputError, match="over the limit"):
        Speakers().extended(["p999999999"], True)


@pytest.mark.parametrize("label, number", [("1", 1), ("01", 1), ("p1", 1), ("p1", "1")])
def test_a_number_that_could_mean_two_speakers_says_how_to_name_each(label, number):
    speakers = Speakers({label: 0, "ann": 1}, 2)
    with pytest.raises(InputError, match=f'speaker "{label}".*speaker "ann"'):
        speakers.find(number)
    assert [speakers.find(each) for each in (label, "ann", 0, speakers.ids["ann"])] == [0, 1, 0, 1]


def test_a_number_with_one_meaning_is_an_id():
    assert Speakers({"p225": 225, "1": 1}, 226).find(225) == 225
    assert Speakers({"ann": 0, "bob": 1}, 2).find("1") == 1


def test_among_numeric_labels_a_number_is_never_taken_for_a_row():
    with pytest.raises(InputError, match="not trained on the speaker 0"):
        Speakers({"1": 0, "19": 1}, 2).find("0")


@pytest.mark.parametrize("stored, typed", [("Jos\xe9", "Jose\u0301"), ("Jose\u0301", "Jos\xe9")])
def test_labels_match_in_either_unicode_form(stored, typed):
    speakers = Speakers({"ann": 0, stored: 1}, 2)
    assert speakers.find(typed) == 1 and speakers.extended([typed], False) == speakers
    assert Speakers().extended([stored, typed], False).ids == {"Jos\xe9": 0}


@pytest.mark.parametrize("speaker", [None, "p226", 226, -1, "x"])
def test_unknown_speakers_get_the_list(speaker):
    with pytest.raises(InputError, match=r"p225 \(id 225\), p227 \(id 227\)"):
        Speakers({"p225": 225, "p227": 227}, 228).find(speaker)


def test_a_classic_table_takes_any_of_its_rows():
    assert Speakers({}, 229).find("p226") == Speakers({}, 229).find(226) == 226
    with pytest.raises(InputError, match="ids 0 to 228"):
        Speakers({}, 229).find(229)
