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
MAX_STEPS = 2**31 - 2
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
    ("from_scratch", "restore_from", "choose one start."),
    ("demo", "data_dir labels speaker_pattern", "the demo brings its own corpus."),
    ("time_budget", "num_steps", "the budget chooses the steps. Leave one out."),
    ("samples", "seconds", "give one length."),
    ("text", "text_file", "give one text."),
    *(
        (name, "samples seconds wav_seed condition mel_format", "the text alone decides the audio.")
        for name in ("text", "text_file")
    ),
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
_MEL_FORMAT = (
    f"the format of given mel frames: {', '.join(MEL_FORMAT_NAMES)} (default: the model's)"
)
_SAMPLE_RATE = "resample the audio to this rate (default: the rate in the model's parameters)"
_model = replace(checks.path, metavar="MODEL")
_VOCODER = (
    "what turns a voice's mel frames into audio: a model, pulses or none (default: the voice's own)"
)
_NETWORK = "use your own subclass of wavenet.Network; give it again whenever you use the model"
_LEXICON = "a file of pronunciations: on each line a word, a tab, and a respelling or /IPA/"
_timings = checks.Check(
    "the name of a .srt, .vtt or .json file",
    lambda name: path.plain(name) if re.search(r"(?i)\.(srt|vtt|json)$", str(name)) else None,
    metavar="FILE.srt",
)
_callbacks = checks.Check("a list of wavenet.Callback objects", _callback_list)
DEBUG_HELP = "show TensorFlow's own log, and an error's traceback"


@dataclass(frozen=True)
class CorpusOptions:
    """Which audio is read, and how."""

    data_dir: PathLike = setting(
        "./VCTK-Corpus",
        path,
        "the folder of recordings",
        classic=True,
        per_machine=True,
        section="data",
    )
    silence_threshold: float | None = setting(
        None,
        non_negative,
        "cut the start and the end of each file while their RMS is under this; 0 cuts nothing "
        "(default: 35 dB under the file's loudest part)",
        classic=True,
    )
    normalize_peak: bool = setting(False, boolean, "scale each file to a peak of 0.95")
    remove_offset: bool = setting(True, boolean, "take a constant (DC) offset out of each file")
    labels: PathLike | None = setting(
        None,
        path,
        "a table of files and their speakers (default: file names or folders name the speakers)",
        per_machine=True,
    )
    listed_only: bool = setting(False, boolean, "use only the clips that --labels lists")
    label_columns: str | None = setting(
        None,
        _columns,
        "the columns of --labels, by header or by number from 1 (default: found by their headers)",
    )
    speaker_pattern: str | None = setting(
        None,
        _pattern,
        r"a pattern whose first group is the speaker in a file's path, such as '^(\d+)-'",
    )
    transcripts: PathLike | None = setting(
        None,
        path,
        "a table of files and what is said in them (default: found beside the recordings)",
        per_machine=True,
    )
    lexicon: PathLike | None = setting(None, path, _LEXICON, per_machine=True)
    features_dir: PathLike | None = setting(
        None,
        path,
        "a folder with a .npy file of frames for each recording (default: mel frames are computed, "
        "and other frames lie beside their audio)",
        per_machine=True,
    )
    mel_format: str | None = setting(None, _mel_format, _MEL_FORMAT)
    cache_dir: PathLike | None = setting(
        None,
        path,
        "where decoded audio is kept (default: the user's cache folder)",
        per_machine=True,
    )


@dataclass(frozen=True)
class DataOptions(CorpusOptions):
    """A corpus, and what is held out of it."""

    language: str | None = setting(
        None,
        checks.language_code,
        "the language of the transcripts, as espeak-ng names it (default: found from their text)",
    )
    validation_dir: PathLike | None = setting(
        None, path, "a folder of recordings to score on, and never train on", per_machine=True
    )
    validation_split: float = setting(
        0.0,
        fraction,
        "keep this share of the recordings out of training, to score on (default: 0.05 and at most "
        "a minute, when training by the fast recipe; else 0)",
    )
    validation_by: str = setting(
        AUTO,
        one_of(AUTO, BY_FILES, BY_TIME),
        "files holds out whole files, time holds out the end of each file, and auto prefers files",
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
        "start a new run from this model's weights",
        classic=True,
        per_machine=True,
    )
    from_scratch: bool = setting(
        False, boolean, "never start a voice that says text from a packaged voice"
    )
    vocoder: PathLike | None = setting(None, _model, _VOCODER, per_machine=True)
    gc_channels: int | None = setting(
        None,
        whole(1, 16_384),
        "tell speakers apart; 16 is a good value",
        classic=True,
    )
    num_steps: int = setting(100_000, whole(1), "steps in the whole run", classic=True)
    time_limit: float | str = setting(
        0.0, duration, "save and stop after this long, such as 90m; 0 for never", per_machine=True
    )
    batch_size: int = setting(1, whole(1, 65_536), "chunks of audio for each tower", classic=True)
    sample_size: int = setting(
        100_000, whole(0), "the most samples in a chunk; 0 takes whole files", classic=True
    )
    seed: int = setting(0, whole(0), "the random seed of the first weights and of the data's order")
    checkpoint_every: int = setting(
        50, whole(0), "steps between checkpoints; 0 makes about ten in a run", classic=True
    )
    max_checkpoints: int = setting(
        5, whole(0), "how many checkpoints to keep; 0 keeps all", classic=True, per_machine=True
    )
    validation_samples: int = setting(
        100_000, whole(0), "score about this many held-out samples; 0 scores all"
    )
    stop_overfitting: bool = setting(
        False, boolean, "end the run once its held-out loss is clearly rising"
    )
    recipe: str = setting(
        FAST,
        one_of(*RECIPES),
        "a set of defaults for the other flags: fast, or classic for those of the classic tool",
    )
    time_budget: float | str = setting(
        0.0, duration, "make the whole run take this long, such as 10m; 0 for no budget"
    )
    short_context_steps: int = setting(
        0,
        whole(0),
        "in this many first steps, but never in the last tenth of a run, save work by reading "
        "less audio before each chunk",
    )
    short_context: int = setting(
        64, whole(1), "real samples before a chunk, in steps with short context"
    )
    whole_context_every: int = setting(
        0,
        whole(0),
        "during --short_context_steps, one step in this many has whole context; 0 for none",
    )
    input_noise: float = setting(
        0.0, non_negative, "noise to add to a model's input frames, in standard deviations"
    )

    optimizer: str = setting(
        "adam",
        one_of("adam", "sgd", "rmsprop", "muon"),
        "adam, sgd, rmsprop, or muon for the hidden matrices and adam for the rest",
        classic=True,
        section="optimiser",
    )
    momentum: float = setting(0.9, fraction, "the momentum of sgd, rmsprop and muon", classic=True)
    adam_beta2: float = setting(0.999, fraction, "how slowly Adam forgets the size of gradients")
    adam_epsilon: float = setting(
        1e-4, positive, "Adam's epsilon, added to the denominator of each update"
    )
    l2_regularization_strength: float = setting(
        0.0,
        non_negative,
        "the strength of an L2 penalty on the weights, without the biases",
        classic=True,
    )
    clip_norm: float = setting(
        0.0, non_negative, "scale a longer gradient down to this length; 0 for never"
    )
    ema_decay: float = setting(
        0.0,
        fraction,
        "the decay of a moving average of the weights, which generation uses; 0 keeps no average",
    )
    muon_weight_decay: float = setting(
        0.0, fraction, "the weight decay of the matrices that Muon trains"
    )
    new_speakers_only: bool = setting(
        False,
        boolean,
        "learn only the speakers that the model lacks, and leave its other voices as they are",
    )
    smooth_codes: bool = setting(False, boolean, "let neighbouring mu-law codes learn together")

    learning_rate: float = setting(
        1e-3, non_negative, "the peak learning rate", classic=True, section="learning rate"
    )
    warmup_steps: int = setting(
        0,
        whole(0),
        "raise the learning rate from 0 over this many steps (default: 0, or 50 with "
        "--restore_from and the fast recipe)",
    )
    lr_schedule: str = setting(
        "constant",
        one_of("constant", "anytime", "cosine", "linear", "step"),
        "how the learning rate falls: constant, anytime, cosine, linear or step",
    )
    decay_steps: int = setting(
        0,
        whole(0),
        "steps until a cosine or linear schedule reaches 0, or between the decays of a step "
        "schedule (default: --num_steps)",
    )
    decay_rate: float = setting(0.5, share, "the factor of each decay of the step schedule")
    lr_drops: str = setting(
        "",
        _drops,
        "lower the learning rate at these losses: 1.5:0.1 takes a tenth once the loss is under 1.5",
    )
    muon_learning_rate: float = setting(
        0.02, non_negative, "Muon's peak learning rate; --learning_rate alone scales it too"
    )

    device: str = setting(
        "auto",
        one_of("auto", "cpu", "gpu"),
        "cpu, gpu, or auto for a GPU if there is one",
        per_machine=True,
        section="devices",
    )
    num_towers: int = setting(1, _towers, "copies of the model that share a step, one on each GPU")
    piece_size: int = setting(
        0,
        whole(0),
        "the most samples to compute at once; 0 chooses what fits in memory",
        per_machine=True,
    )
    cluster_timeout: float | str = setting(
        300.0,
        duration,
        "how many seconds to wait for the other workers of a cluster; 0 waits for ever",
        per_machine=True,
    )
    mixed_precision: str = setting(
        "off",
        one_of("off", "bfloat16", "float16"),
        "compute in 16 bits: off, bfloat16 or float16. The weights stay float32",
    )
    xla: bool = setting(False, boolean, "compile each tower with XLA", per_machine=True)

    store_metadata: bool = setting(
        False,
        boolean,
        "record timelines of where a step's time goes",
        classic=True,
        per_machine=True,
        section="progress and TensorBoard",
    )
    trace_every: int = setting(
        0,
        whole(0),
        "steps between timelines (default: 50 with --store_metadata, and else no timelines)",
        per_machine=True,
    )
    log_every: int = setting(
        0,
        whole(0),
        "steps between printed lines (default: 1, or a bar on a terminal)",
        per_machine=True,
    )
    histograms: bool = setting(
        False,
        boolean,
        "chart histograms of the weights, every 50 steps",
        classic=True,
        per_machine=True,
    )
    clip_seconds: float = setting(
        1.0,
        non_negative,
        "the length of the clips that are generated for TensorBoard; 0 makes none",
        per_machine=True,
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
        "the run's folder; a run that is there resumes",
        classic=True,
        section="the run and its model",
    )
    logdir_root: PathLike | None = setting(
        None, path, "start a run in PATH/train/<date> (default: ./logdir)", classic=True
    )
    run_name: str | None = setting(
        None, text, "the name of a new run's folder under --logdir_root, in place of the date"
    )
    wavenet_params: GivenParams | None = setting(
        None,
        _params,
        f"the model, as a JSON file or a preset: {', '.join(preset_names())}",
        classic=True,
    )
    sample_rate: int | None = setting(None, whole(100, 768_000), _SAMPLE_RATE)
    network: type | str | None = setting(None, checks.network, _NETWORK)
    callbacks: Sequence[Any] = setting((), _callbacks, given_by="keyword")
    dry_run: bool = setting(False, boolean, "check everything and estimate the time only")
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
        None,
        _params,
        "the parameters of a classic checkpoint, which does not store them",
        classic=True,
        section="model",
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
class ExportOptions(ModelOptions):
    credit: str | None = setting(
        None,
        replace(text, metavar="TEXT"),
        "who made a voice's recordings, and their licence, to keep in the file",
    )


@dataclass(frozen=True)
class SamplerOptions(ModelOptions):
    """How a trained model generates."""

    precision: str = setting("float32", one_of(*PRECISIONS), "float32, or fast for 8-bit weights")
    temperature: float | None = setting(
        None,
        non_negative,
        "how random the audio is: 0 is not random at all (default: the model's own)",
        classic=True,
    )


@dataclass(frozen=True)
class GenerateOptions(SamplerOptions):
    gc_channels: int | None = setting(
        None, whole(1), "check that the model's speaker vectors have this size", classic=True
    )
    gc_cardinality: int | None = setting(
        None, whole(1), "check that the model has this many speaker ids", classic=True
    )
    fast_generation: bool = setting(
        True, boolean, "false runs TensorFlow's graph for each sample", classic=True
    )

    samples: int | None = setting(
        None,
        whole(0),
        "the length in samples (default: 16000, or until a voice ends by itself)",
        classic=True,
        section="what to generate",
    )
    seconds: float | None = setting(None, non_negative, "the length in seconds")
    text: str | None = setting(None, replace(_text, metavar="TEXT"), "a text to say")
    text_file: str | None = setting(
        None,
        replace(path, plain=_path_or_dash),
        "a file of text to say, or - to say each line of input",
    )
    lexicon: str | None = setting(None, path, _LEXICON)
    speed: float | None = setting(
        None, speed_factor, "the speed of the speech, from 0.5 to 2 (default: 1)"
    )
    condition: str | None = setting(
        None,
        path,
        "a recording, a .npy or .npz spectrogram, or a folder of those, to turn into audio",
    )
    mel_format: str | None = setting(None, _mel_format, _MEL_FORMAT)
    speaker: Sequence[str] = setting(
        (),
        _text,
        "a speaker's name or id, or a blend such as ann:0.7+bob:0.3",
        repeats=True,
    )
    gc_id: int | None = setting(None, whole(0), "a speaker's id", classic=True)
    top_p: float = setting(
        1.0, share, "draw only from the likeliest values, which add up to this share"
    )
    seed: int | None = setting(
        None, whole(0), "a random seed, which gives the same audio every time"
    )
    wav_seed: str | None = setting(
        None, path, "continue from the end of this audio file", classic=True
    )
    num_outputs: int | None = setting(
        None, whole(1, MAX_OUTPUTS), "how many files to make; several speakers take turns"
    )

    wav_out_path: str | None = setting(
        None,
        replace(path, plain=_path_or_dash),
        "the file to write: .wav, .flac, .ogg or .mp3, or - for standard output "
        "(default: logdir/generate/<date>/generated.wav)",
        classic=True,
        section="output",
    )
    timings: str | None = setting(
        None, _timings, "also write subtitles (.srt or .vtt), or each word's times (.json)"
    )
    sample_format: str = setting(
        "int16", one_of(*SAMPLE_FORMAT_BYTES), "int16, int24 (WAV and FLAC) or float32 (WAV)"
    )
    save_every: int | None = setting(
        None, whole(0), "write to the file at least once in this many samples", classic=True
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
        "score about this many samples; 0 scores all (default: as in training, or all of "
        "--data_dir)",
        section="scores",
    )
    seconds: float = setting(30.0, positive, "how much of each file a vocoder copies")
    seed: int = setting(0, whole(0), "the random seed of the generated audio")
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
        None, text, "read the recordings as this preset or parameter file would"
    )
    network: str | None = setting(None, checks.network, "check that a model fits this network")
    sample_rate: int | None = setting(None, whole(100, 768_000), _SAMPLE_RATE)
    text: str | None = setting(
        None, replace(_text, metavar="TEXT"), "show how a voice pronounces each word of this text"
    )
