import json
from contextlib import suppress
from dataclasses import asdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import ROOT, write_json
from wavenet import InputError
from wavenet.config import (
    ChosenParams,
    ModelParams,
    choose_params,
    parse_params,
    preset_names,
    read_params,
)


def test_top_level_file_is_the_default():
    params = read_params(ROOT / "wavenet_params.json").params
    assert params == read_params("default").params and params.receptive_field == 5117


def test_presets_differ_and_have_no_unknown_keys(caplog):
    assert len({read_params(name).params for name in preset_names()}) == len(preset_names()) > 2
    assert not caplog.text


def test_order_of_sources(tmp_path):
    def rate(*arguments):
        return choose_params(*arguments).params.sample_rate

    beside = tmp_path / "run"
    beside.mkdir()
    assert rate(None, None, beside) == 16000
    write_json(tmp_path / "wavenet_params.json", {"sample_rate": 1000})
    assert rate(None, None, beside) == 1000
    write_json(beside / "wavenet_params.json", {"sample_rate": 2000})
    assert rate(None, None, beside) == 2000
    stored = ChosenParams(ModelParams(sample_rate=3000), "the run")
    assert rate(None, stored, beside) == rate({"sample_rate": 3000}, stored, beside) == 3000
    assert rate({"sample_rate": 4000}, None, beside) == 4000
    with pytest.raises(InputError, match="contradicts the run: sample_rate is 4000, not 3000"):
        rate({"sample_rate": 4000}, stored, beside)


def test_unknown_key_warns_with_the_nearest(caplog):
    assert parse_params({"skip_chanels": 8}, "p.json") == ModelParams()
    assert "Did you mean skip_channels?" in caplog.text


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "not valid JSON"),
        ('{"sample_rate": 8000,}', "line 1"),
        ("[1]", "one JSON object"),
        ('{"dilations": []}', '"dilations" must be a list'),
        ('{"dilations": [1, 0]}', 'each of "dilations"'),
        ('{"dilations": [2000000, 2000000]}', "receptive field"),
        ('{"sample_rate": "16000"}', '"sample_rate" must be a whole number'),
        ('{"sample_rate": NaN}', "not NaN"),
        ('{"skip_channels": true}', "not true"),
        ('{"skip_channels": 1.5}', "not 1.5"),
        ('{"use_biases": "false"}', "without quotes"),
    ],
)
def test_bad_files(tmp_path, text, message):
    (tmp_path / "p.json").write_text(text)
    with pytest.raises(InputError, match=message):
        read_params("p.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(tmp_path, encoding):
    (tmp_path / "p.json").write_bytes('{\r\n"sample_rate": 8000\r\n}'.encode(encoding))
    assert read_params("p.json").params.sample_rate == 8000


_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3), st.lists
)


@given(st.dictionaries(st.sampled_from(list(asdict(ModelParams()))), _values, max_size=2))
def test_any_values_are_refused_or_round_trip(values):
    with suppress(InputError):
        params = parse_params(values, "p.json")
        assert parse_params(json.loads(json.dumps(asdict(params))), "p.json") == params
