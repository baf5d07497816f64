import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import strategies as st

from tests.helpers import ROOT, option_layers, write_json
from tests.properties import accepts_some_and_refuses_some
from wavenet import InputError
from wavenet.config.checks import duration
from wavenet.config.params import ModelParams, parse_params
from wavenet.config.params_file import ChosenParams, choose_params, preset_names, read_params
from wavenet.features.frames import require_resolved_bands


def test_top_level_file_is_the_default():
    params = read_params(ROOT / "wavenet_params.json").params
    assert params == read_params("default").params and params.receptive_field == 5117


def test_presets_differ_and_have_no_unknown_keys(caplog):
    assert len({read_params(name).params for name in preset_names()}) == len(preset_names()) > 2
    for name in preset_names():
        params = read_params(name).params
        require_resolved_bands(params)
        options = option_layers(name).resolve()
        wanted = {**params.training, **params.training.get("fast", {})}
        for key in set(wanted) - {"fast", "fine_tuning", "classic"}:
            value = duration.read(wanted[key], key) if key == "time_budget" else wanted[key]
            assert getattr(options, key) == value
        assert options.recipe == "fast"
    assert not caplog.text


def test_a_flag_beats_the_run_which_beats_the_parameter_file():
    file = {"training": {"batch_size": 2, "sample_size": 20, "seed": 200}}
    stored = {"recipe": "classic", "sample_size": 30, "seed": 300}
    options = option_layers(file, stored, seed=400).resolve()
    assert (options.batch_size, options.sample_size, options.seed) == (2, 30, 400)


@pytest.mark.parametrize(
    "recipe, message",
    [
        ({"batch_size": 0}, '"batch_size" must be a whole number'),
        ({"batch_size": True}, '"batch_size" must be a whole number'),
        ({"learning_rate": float("nan")}, "a finite number"),
        ({"cache_dir": "elsewhere"}, "Give it as cache_dir"),
    ],
)
def test_bad_training_options(recipe, message):
    with pytest.raises(InputError, match=message):
        option_layers({"training": recipe})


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


def test_the_former_name_of_the_levels_is_read_and_a_repeated_key_is_named(tmp_path, caplog):
    assert parse_params({"quantization_steps": 128}, "p.json").quantization_channels == 128
    assert not caplog.text
    (tmp_path / "p.json").write_text('{"sample_rate": 8000, "sample_rate": 9000}')
    assert read_params("p.json").params.sample_rate == 9000
    assert 'sets "sample_rate" twice' in caplog.text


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
        ('{"output": "normal"}', "one of"),
        ('{"output": "gaussian"}', 'need "scalar_input"'),
        ('{"lpc_order": 16}', '"local_condition": "mel"'),
        ('{"local_condition": "mel", "hop_length": 900}', "at most the next"),
        ('{"mel_fmax": 9000}', 'half of "sample_rate"'),
        ('{"pre_emphasis": 1}', "from 0 to 0.999"),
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


def test_any_values_are_refused_or_round_trip():
    keys = st.sampled_from(list(asdict(ModelParams())))

    files = st.dictionaries(keys, _values | st.integers(1, 9), max_size=2)

    @accepts_some_and_refuses_some(files, examples=400)
    def round_trip(values):
        params = parse_params(values, "p.json")
        assert parse_params(json.loads(json.dumps(asdict(params))), "p.json") == params

    round_trip()


def test_parameters_are_checked_wherever_they_are_built():
    with pytest.raises(InputError, match='"output" must be one of'):
        ModelParams(output="laplace")
    with pytest.raises(InputError, match='need "scalar_input"'):
        replace(ModelParams(), output="gaussian")
    from_numpy = ModelParams(dilations=2 ** np.arange(3), skip_channels=np.int32(8), use_biases=1)
    assert json.dumps(asdict(from_numpy)) == json.dumps(
        asdict(ModelParams(dilations=[1, 2, 4], skip_channels=8))
    )
