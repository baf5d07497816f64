from dataclasses import replace
from pathlib import Path

import pytest

from tests.helpers import option_layers, write_json
from wavenet import InputError
from wavenet.config.params_file import read_params, with_mel_format, with_sample_rate


def test_a_chain_of_files_ends_in_a_preset_and_paths_are_from_each_file(caplog):
    Path("sub").mkdir()
    write_json(Path("sub/base.json"), {"extends": "small", "skip_channels": 9, "sample_rate": 800})
    write_json(Path("sub/top.json"), {"extends": "base.json", "skip_channels": 7})
    expected = replace(read_params("small").params, skip_channels=7, sample_rate=800)
    assert read_params("sub/top.json").params == expected and caplog.text == ""


def test_its_own_flags_win_even_over_those_that_the_base_gives_one_recipe():
    options = option_layers({"extends": "singing", "training": {"num_steps": 5}}).resolve()
    assert (options.num_steps, options.recipe, options.batch_size) == (5, "fast", 16)


def test_its_own_steps_take_back_an_inherited_budget():
    write_json(Path("base.json"), {"training": {"time_budget": "10m", "seed": 1}})
    params = read_params({"extends": "base.json", "training": {"num_steps": 5}}).params
    assert params.training == {"num_steps": 5, "seed": 1}


def test_its_own_keys_win_however_the_base_spells_them(caplog):
    for preset in ("vocoder", "anyvoice"):
        extended = read_params({"extends": preset, "mel_format": "vocos"}).params
        assert extended == with_mel_format(read_params(preset), "vocos").params
        assert extended.hop_length == 256
    write_json(Path("base.json"), {"quantization_channels": 16})
    params = read_params({"extends": "base.json", "quantization_steps": 8}).params
    assert params.quantization_channels == 8 and caplog.text == ""


@pytest.mark.parametrize(
    "base, message",
    [
        ("b.json", "in a circle"),
        ("smal", "no parameter file or preset"),
        (".", "no parameter file"),
        (["small"], "a path"),
    ],
)
def test_a_bad_base_is_explained(base, message):
    write_json(Path("b.json"), {"extends": "a.json"})
    with pytest.raises(InputError, match=message):
        read_params(write_json(Path("a.json"), {"extends": base}))


def test_a_chain_has_a_limit():
    write_json(Path("0.json"), {"sample_rate": 800})
    for link in range(1, 34):
        write_json(Path(f"{link}.json"), {"extends": f"{link - 1}.json"})
    assert read_params("32.json").params.sample_rate == 800
    with pytest.raises(InputError, match="chain of over 32"):
        read_params("33.json")


def test_a_named_mel_format_keeps_its_rate():
    with pytest.raises(InputError, match=r"hifigan mels .* 22050 Hz"):
        with_sample_rate(read_params("anyvoice"), 16000)
