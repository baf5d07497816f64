"""The options of every command. docs/ explains them, and `--help` lists them."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, replace
from typing import Any, Mapping, Sequence

from wavenet.config import checks
from wavenet.config.checks import (
    boolean,
    duration,
    fraction,
    non_negative,
    one_of,
    positive,
    share,
    text,
    text_that,
    whole,
)
from wavenet.config.condition import MAX_REFINEMENTS
from wavenet.config.mel_formats import MEL_FORMAT_NAMES
from wavenet.config.params_file import GivenParams, preset_names
from wavenet.config.recipes import FAST, RECIPES
from wavenet.config.settings import PathLike, check_options, declared_in, setting
from wavenet.errors import InputError

AUTO = "auto"
BY_FILES = "files"
BY_TIME = "time"
STDIN = STDOUT = "-"
PRECISIONS = ("float32", "fast")
SAMPLE_FORMAT_BYTES = {"int16": 2, "int24": 3, "float32": 4}
MAX_OUTPUTS = 512  # Each is an open file.

# An option, those that cannot be given with it, and why.
_EXCLUSIONS = (
    ("validation_dir", "validation_split", "choose one held-out set."),
    ("labels", "speaker_pattern", "choose one source of speakers."),
    (
        "logdir",
        "logdir_root restore_from run_name",
        "--logdir names a folder to write to or resume, and the other starts a new run under "
        "--logdir_root, in the folder --run_name. Leave one out.",
    ),
    ("demo", "data_dir labels speaker_pattern", "the demo brings its own corpus."),
    ("time_budget", "num_steps", "the budget chooses the steps. Leave one out."),
    ("samples", "seconds", "give one length."),
    ("text", "text_file", "give one text."),
    ("speaker", "gc_id", "give one speaker."),
)


def check_flags(options_class: Any, flags: Mapping[str, Any]) -> dict[str, Any]:
    """Check a command's flags or a function's keywords, each alone and all together."""
    given = check_options(options_class, flags)
    is_set = {name for name, value in given.items() if value is not False and value != 0.0}
    is_set.update(given.keys() & {"samples", "seconds", "gc_id"})  # There, 0 is a value too.
    for name, others, why in _EXCLUSIONS:
        only_lists_clips = name == "labels" and given.get("listed_only")
        for other in others.split():
            if {name, other} <= is_set and not only_lists_clips:
                raise InputError(f"--{name} and --{other} cannot be used together: {why}")
    return given


def parse_drops(spelt: str) -> list[tuple[float, float]]:
    """Read --lr_drops as pairs of a loss and a factor. A loss without a factor means 0.1."""
    parts = (part.partition(":") for part in spelt.split(",") if part.strip())
    return [
        (non_negative.read(loss, "a loss"), share.read(factor, "a factor") if colon else 0.1)
        for loss, colon, factor in parts
    ]


def _two_columns(spelt: str) -> bool:
    return spelt.count(",") == 1 and len({name.strip() for name in spelt.split(",")} - {""}) == 2


def _callback_list(value: Any) -> list[Any] | None:
    def is_callback(each: Any) -> bool:
        return not isinstance(each, type) and {"on_step", "on_checkpoint"} <= set(dir(each))

    return (
        list(value) if isinstance(value, (list, tuple)) and all(map(is_callback, value)) else None
    )


def _path_or_dash(value: Any) -> str | None:
    """Make a path absolute, but keep a final separator, which asks for a folder."""
    absolute = path.plain(value)
    if absolute is None or value == STDOUT:
        return absolute and STDOUT
    return absolute + (os.sep if os.fspath(value).endswith(("/", os.sep)) else "")


path = checks.absolute_path
speed_factor = checks.real(0.5, 2)
_text = text  # In `GenerateOptions`, an option has that name.
_towers = whole(1, 256)
_params = replace(text, plain=lambda v: dict(v) if isinstance(v, Mapping) else text.plain(v))
_columns = text_that(_two_columns, "two columns, such as path,client_id or 1,3", "FILE,SPEAKER")
_pattern = text_that(
    lambda spelt: re.compile(spelt).groups,
    r"a regular expression with a group in brackets, such as ^(\d+)-",
    "REGEX",
)
_drops = text_that(
    lambda spelt: parse_drops(spelt) is not None,
    "losses with factors above 0 and at most 1, such as 1.5:0.1,0.5:0.1",
    "LOSS:FACTOR,...",
)
_mel_format = one_of(*MEL_FORMAT_NAMES)
_MEL_FORMAT = f"the convention of given mels: {', '.join(MEL_FORMAT_NAMES)} (default: the model's)"
_SAMPLE_RATE = "in place of the parameters' own"
_model = replace(checks.path, metavar="MODEL")
_VOCODER = "what plays the mels of a voice: any vocoder, or none (default: the model's)"
_NETWORK = "your subclass of wavenet.Network, which a model that was trained with it needs"
_callbacks = checks.Check("a list of wavenet.Callback objects", _callback_list)
DEBUG_HELP = "show TensorFlow's own log, and an error's traceback"


@dataclass(frozen=True)
class CorpusOptions:
    """Which audio is read, and how."""

    data_dir: PathLike = setting(
        "./VCTK-Corpus",
        path,
        "searched recursively",
        classic=True,
        per_machine=True,
        section="data",
    )
    silence_threshold: float | None = setting(
        None,
        non_negative,
        "frame RMS under which leading and trailing audio is cut; 0.001 or less cuts nothing "
        "(default: relative to each file)",
        classic=True,
    )
    normalize_peak: bool = setting(False, boolean, "scale each file to a peak of 0.95")
    remove_offset: bool = setting(True, boolean, "take a constant (DC) offset out of each file")
    labels: PathLike | None = setting(
        None, path, "a table of files and speakers (default: names or folders)", per_machine=True
    )
    listed_only: bool = setting(False, boolean, "use only the clips that --labels lists")
    label_columns: str | None = setting(
        None,
        _columns,
        "the table's columns, by header or by number from 1 (default: found by their headers)",
    )
    speaker_pattern: str | None = setting(
        None, _pattern, r"its first group finds the speaker in each file's path, such as '^(\d+)-'"
    )
    transcripts: PathLike | None = setting(
        None,
        path,
        "a table of files and texts, for tts (default: found among the clips)",
        per_machine=True,
    )
    features_dir: PathLike | None = setting(
        None,
        path,
        "the .npy frames (default: beside their audio; mels are computed)",
        per_machine=True,
    )
    mel_format: str | None = setting(None, _mel_format, _MEL_FORMAT)
    cache_dir: PathLike | None = setting(
        None, path, "for decoded audio (default: the user's cache folder)", per_machine=True
    )


@dataclass(frozen=True)
class DataOptions(CorpusOptions):
    """A corpus, and what is held out of it."""

    language: str | None = setting(
        None,
        checks.language_code,
        "of the transcripts, as espeak-ng names it (default: found from the transcripts)",
    )
    validation_dir: PathLike | None = setting(None, path, "held-out recordings", per_machine=True)
    validation_split: float = setting(
        0.0,
        fraction,
        "hold out this share of the recordings instead; the fast recipe takes 5%, up to a minute",
    )
    validation_by: str = setting(
        AUTO,
        one_of(AUTO, BY_FILES, BY_TIME),
        "files holds out whole ones, and time the end of each; auto takes files where it can",
    )
    # True in runs that were split by a hash of the files' names alone, so that they resume exactly.
    splits_by_name: bool = setting(False, boolean, given_by="run")


@dataclass(frozen=True)
class TrainOptions(DataOptions):
    """What a run stores, and resumes with."""

    demo: bool = setting(
        False,
        boolean,
        "teach a small model to play tunes on three synthesised instruments",
        section="steps and checkpoints",
    )
    restore_from: PathLike | None = setting(
        None,
        _model,
        "start at step 0 from these weights",
        classic=True,
        per_machine=True,
    )
    vocoder: PathLike | None = setting(None, _model, _VOCODER, per_machine=True)
    gc_channels: int | None = setting(
        None, whole(1, 16_384), "width of the speaker embedding", classic=True
    )
    num_steps: int = setting(
        100_000, whole(1), "in total, counting those before a resume", classic=True
    )
    time_limit: float | str = setting(
        0.0, duration, "save and stop after this long, such as 90m; 0 for never", per_machine=True
    )
    batch_size: int = setting(1, whole(1, 65_536), "chunks for each tower in a step", classic=True)
    sample_size: int = setting(
        100_000, whole(0), "most targets in a chunk; 0 for whole files", classic=True
    )
    seed: int = setting(0, whole(0), "for the first weights and the order of the data")
    checkpoint_every: int = setting(
        50, whole(0), "steps between checkpoints; 0 makes about ten in a run", classic=True
    )
    max_checkpoints: int = setting(
        5, whole(0), "how many to keep; 0 keeps all", classic=True, per_machine=True
    )
    validation_samples: int = setting(
        100_000, whole(0), "score about this much held-out audio; 0 scores all"
    )
    stop_overfitting: bool = setting(
        False, boolean, "end the run once its held-out loss is clearly rising"
    )
    recipe: str = setting(
        FAST,
        one_of(*RECIPES),
        "fast or classic. The other defaults shown here are classic's, and fast replaces many",
    )
    time_budget: float | str = setting(
        0.0, duration, "choose --num_steps to finish in this long, such as 10m"
    )
    short_context_steps: int = setting(
        0, whole(0), "save work in this many first steps, with --short_context"
    )
    short_context: int = setting(
        64, whole(1), "real samples before a chunk, in steps with short context"
    )
    whole_context_every: int = setting(
        0, whole(0), "one in this many of --short_context_steps has whole context; 0 for none"
    )
    input_noise: float = setting(
        0.0, non_negative, "on the frames that predict the next, in deviations"
    )

    optimizer: str = setting(
        "adam",
        one_of("adam", "sgd", "rmsprop", "muon"),
        "adam, sgd, rmsprop, or muon for the hidden matrices and adam for the rest",
        classic=True,
        section="optimiser",
    )
    momentum: float = setting(0.9, fraction, "for sgd, rmsprop and muon", classic=True)
    adam_beta2: float = setting(0.999, fraction, "how slowly Adam forgets the size of gradients")
    adam_epsilon: float = setting(
        1e-4, positive, "Adam's epsilon, added to the denominator of each update"
    )
    l2_regularization_strength: float = setting(
        0.0, non_negative, "on weights, not biases", classic=True
    )
    clip_norm: float = setting(
        0.0, non_negative, "scale a longer gradient down to this length; 0 for never"
    )
    ema_decay: float = setting(
        0.0, fraction, "keep a moving average of the weights for generation, such as 0.999"
    )
    muon_weight_decay: float = setting(
        0.0, fraction, "Muon shrinks its matrices by this times its rate"
    )
    new_speakers_only: bool = setting(
        False,
        boolean,
        "train only the rows of speakers that the model lacks; its voices stay as they are",
    )
    smooth_codes: bool = setting(False, boolean, "let neighbouring mu-law codes learn together")

    learning_rate: float = setting(
        1e-3, non_negative, "at its peak; Muon's follows", classic=True, section="learning rate"
    )
    warmup_steps: int = setting(
        0, whole(0), "rise to it over this many steps; the fast recipe takes 50 in fine-tuning"
    )
    lr_schedule: str = setting(
        "constant",
        one_of("constant", "anytime", "cosine", "linear", "step"),
        "constant, anytime, cosine, linear or step",
    )
    decay_steps: int = setting(
        0, whole(0), "until the rate is 0 (0 for --num_steps), or between two decays"
    )
    decay_rate: float = setting(0.5, share, "the factor of each decay of the step schedule")
    lr_drops: str = setting(
        "", _drops, "factors for when the smoothed loss falls under levels, such as 1.5:0.1,0.5:0.1"
    )
    muon_learning_rate: float = setting(0.02, non_negative, "Muon's own peak, on the same schedule")

    device: str = setting(
        "auto",
        one_of("auto", "cpu", "gpu"),
        "auto, cpu or gpu",
        per_machine=True,
        section="devices",
    )
    num_towers: int = setting(1, _towers, "copies of the model, one on each device")
    piece_size: int = setting(
        0, whole(0), "most targets computed at once; 0 chooses what fits", per_machine=True
    )
    cluster_timeout: float | str = setting(
        300.0,
        duration,
        "how long to wait for the other workers of a cluster; 0 waits for ever",
        per_machine=True,
    )
    mixed_precision: str = setting(
        "off",
        one_of("off", "bfloat16", "float16"),
        "off, bfloat16 or float16; the weights stay float32",
    )
    xla: bool = setting(False, boolean, "compile each tower with XLA", per_machine=True)

    store_metadata: bool = setting(
        False,
        boolean,
        "trace and profile every 50 steps",
        classic=True,
        per_machine=True,
        section="TensorBoard",
    )
    histograms: bool = setting(
        False, boolean, "of the weights, every 50 steps", classic=True, per_machine=True
    )
    clip_seconds: float = setting(
        1.0, non_negative, "length of the generated clips; 0 for none", per_machine=True
    )


PATH_OPTIONS = [
    name for name, own in declared_in(TrainOptions).items() if own.check.wanted == path.wanted
]


@dataclass(frozen=True)
class LaunchOptions:
    """What chooses the run and its model. A run does not store these."""

    logdir: PathLike | None = setting(
        None,
        path,
        "write here, and resume if it holds a run",
        classic=True,
        section="the run and its model",
    )
    logdir_root: PathLike | None = setting(
        None, path, "start a run in PATH/train/<date> (default: ./logdir)", classic=True
    )
    run_name: str | None = setting(None, text, "the new folder's name, in place of the date")
    wavenet_params: GivenParams | None = setting(
        None,
        _params,
        f"a JSON file, or a preset, which changes some defaults: {', '.join(preset_names())}",
        classic=True,
    )
    sample_rate: int | None = setting(None, whole(100, 768_000), _SAMPLE_RATE)
    network: type | str | None = setting(None, checks.network, _NETWORK)
    callbacks: Sequence[Any] = setting((), _callbacks, given_by="keyword")
    dry_run: bool = setting(
        False, boolean, "check everything and estimate the cost, but create no run"
    )
    num_gpus: int | None = setting(None, _towers, "the same as --device gpu --num_towers N")
    gpu_nums: int | None = setting(None, _towers, "the same as --num_gpus")
    debug: bool = setting(False, boolean, DEBUG_HELP)


@dataclass(frozen=True)
class TrainKeywords(TrainOptions, LaunchOptions):
    """All that `wavenet.train` and its command take."""


@dataclass(frozen=True)
class ModelOptions:
    """How a trained model is read."""

    wavenet_params: GivenParams | None = setting(
        None, _params, "for a checkpoint that has none beside it", classic=True, section="model"
    )
    network: type | str | None = setting(None, checks.network, _NETWORK)
    averaged: bool = setting(
        True, boolean, "use the moving average of the weights, if the run kept one"
    )
    refine: int | None = setting(
        None,
        whole(0, MAX_REFINEMENTS),
        "passes that match a vocoder's audio to its mels; 0 is off (default: the model's)",
    )
    vocoder: PathLike | None = setting(None, _model, _VOCODER)


@dataclass(frozen=True)
class SamplerOptions(ModelOptions):
    """How a trained model generates."""

    precision: str = setting("float32", one_of(*PRECISIONS), "float32, or fast for 8-bit weights")
    temperature: float | None = setting(
        None,
        non_negative,
        "lower is less random; 0 is greedy (default: the model's, or 1)",
        classic=True,
    )


@dataclass(frozen=True)
class GenerateOptions(SamplerOptions):
    gc_channels: int | None = setting(
        None, whole(1), "optional: checked against the checkpoint", classic=True
    )
    gc_cardinality: int | None = setting(
        None, whole(1), "optional: checked against the checkpoint", classic=True
    )
    fast_generation: bool = setting(
        True, boolean, "false runs TensorFlow's graph for each sample", classic=True
    )

    samples: int | None = setting(
        None,
        whole(0),
        "how many (default: 16000, or until a voice ends)",
        classic=True,
        section="what to generate",
    )
    seconds: float | None = setting(None, non_negative, "the length in seconds instead")
    text: str | None = setting(None, replace(_text, metavar="TEXT"), "what a tts model says")
    text_file: str | None = setting(
        None, replace(path, plain=_path_or_dash), "a file of text to say instead, or - for stdin"
    )
    speed: float | None = setting(None, speed_factor, "of the speech, from 0.5 to 2 (default: 1)")
    condition: str | None = setting(
        None, path, "for a vocoder: audio, .npy or .npz frames, or a folder of them"
    )
    mel_format: str | None = setting(None, _mel_format, _MEL_FORMAT)
    speaker: Sequence[str] = setting(
        (),
        _text,
        "a label, an id, or a blend such as ann:0.7+bob:0.3; repeat it for several",
        repeats=True,
    )
    gc_id: int | None = setting(None, whole(0), "a speaker's id", classic=True)
    top_p: float = setting(1.0, share, "draw from the likeliest codes with this share")
    seed: int | None = setting(None, whole(0), "for the same audio every time")
    wav_seed: str | None = setting(
        None, path, "continue from the end of this audio file", classic=True
    )
    num_outputs: int | None = setting(
        None, whole(1, MAX_OUTPUTS), "files to make, taking speakers in turn"
    )

    wav_out_path: str | None = setting(
        None,
        replace(path, plain=_path_or_dash),
        "a .wav, .flac, .ogg or .mp3 file (.npy for frames), a folder for a folder of conditions, "
        "or - for stdout; it may hold {speaker} and {index} "
        "(default: generated.wav in the summary's folder)",
        classic=True,
        section="output",
    )
    sample_format: str = setting(
        "int16", one_of(*SAMPLE_FORMAT_BYTES), "int16, int24 (WAV and FLAC) or float32 (WAV)"
    )
    save_every: int | None = setting(
        None, whole(0), "bring the file up to date at least this often", classic=True
    )
    logdir: str | None = setting(
        None,
        path,
        "write a summary to PATH/generate/<date> (default: ./logdir, but no summary with "
        "--wav_out_path)",
        classic=True,
    )


@dataclass(frozen=True)
class EvaluateOptions(SamplerOptions, CorpusOptions):
    data_dir: PathLike = setting(
        None,
        path,
        "the audio to score (default: what the runs held out)",
        classic=True,
        section="data",
    )

    validation_samples: int | None = setting(
        None,
        whole(0),
        "the loss is of about this many; 0 for all (default: as the runs, or all of --data_dir)",
        section="scores",
    )
    seconds: float = setting(30.0, positive, "how much of each file a vocoder copies")
    seed: int = setting(0, whole(0), "for the generated audio")
    json: str | None = setting(
        None,
        replace(text, metavar="FILE.json"),
        "write the scores for scripts; without a file, to stdout",
        suffixes=(".json",),
        alone=STDOUT,
    )
    report: str | None = setting(
        None,
        replace(text, metavar="FILE.html"),
        "write one offline page with curves, spectrograms and audio; without a file, report.html",
        suffixes=(".html", ".htm"),
        alone="report.html",
    )
    debug: bool = setting(False, boolean, DEBUG_HELP)


@dataclass(frozen=True)
class PrintOptions:
    json: bool = setting(
        False, boolean, "print JSON, and nothing else, to stdout", section="output"
    )


@dataclass(frozen=True)
class InspectOptions(DataOptions, PrintOptions):
    wavenet_params: str | None = setting(
        None, text, "a parameter file or preset, for its rate and frames"
    )
    network: str | None = setting(None, checks.network, "check that a model fits this network")
    sample_rate: int | None = setting(None, whole(100, 768_000), _SAMPLE_RATE)
