"""Every option of training, declared once: its flag, its help, its keyword and its check."""

from __future__ import annotations

from dataclasses import dataclass

from wavenet.config.params_file import SAMPLE_RATE, GivenParams, preset_names
from wavenet.config.recipes import FAST, RECIPES
from wavenet.config.settings import DEBUG, PathLike, declared, option
from wavenet.config.values import (
    boolean,
    drops,
    duration,
    fraction,
    non_negative,
    one_of,
    path,
    positive,
    share,
    text_value,
    whole,
)
from wavenet.data.options import DataOptions
from wavenet.runs.stored_model import packaged_model

_towers = whole(1, 256)


def _model_or_path(text: str) -> str:
    return text if packaged_model(text) else path(text)


@dataclass(frozen=True)
class LaunchOptions:
    """These choose the run and its model. Unlike the others, a run does not store them."""

    logdir: PathLike | None = option(
        None, path, "write here, and resume if it holds a run", classic=True
    )
    logdir_root: PathLike | None = option(
        None, path, "start a run in PATH/train/<date> (default: ./logdir)", classic=True
    )
    run_name: str | None = option(None, text_value, "the new folder's name, in place of the date")
    wavenet_params: GivenParams | None = option(
        None,
        text_value,
        f"a JSON file, or a preset, which changes some defaults: {', '.join(preset_names())}",
        classic=True,
    )
    sample_rate: int | None = declared(SAMPLE_RATE)
    dry_run: bool = option(
        False, boolean, "check everything and estimate the cost, but create no run", is_recent=True
    )
    num_gpus: int | None = option(None, _towers, "the same as --device gpu --num_towers N")
    gpu_nums: int | None = option(None, _towers, "the same as --num_gpus")
    debug: bool = declared(DEBUG)


@dataclass(frozen=True)
class RunOptions:
    demo: bool = option(False, boolean, "train a small model on three synthesised instruments")
    restore_from: PathLike | None = option(
        None,
        _model_or_path,
        "start at step 0 from these weights",
        metavar="MODEL",
        classic=True,
        per_machine=True,
    )
    gc_channels: int | None = option(
        None, whole(1, 16_384), "width of the speaker embedding", classic=True
    )
    num_steps: int = option(
        100_000, whole(1), "in total, counting those before a resume", classic=True
    )
    time_limit: float | str = option(
        0.0, duration, "save and stop after this long, such as 90m; 0 for never", per_machine=True
    )
    batch_size: int = option(1, whole(1, 65_536), "chunks for each tower in a step", classic=True)
    sample_size: int = option(
        100_000, whole(0), "most targets in a chunk; 0 for whole files", classic=True
    )
    seed: int = option(0, whole(0), "for the first weights and the order of the data")
    checkpoint_every: int = option(
        50, whole(0), "steps between checkpoints; 0 makes about ten in a run", classic=True
    )
    max_checkpoints: int = option(
        5, whole(0), "how many to keep; 0 keeps all", classic=True, per_machine=True
    )
    validation_samples: int = option(
        100_000, whole(0), "score about this much held-out audio; 0 scores all"
    )
    stop_overfitting: bool = option(
        False, boolean, "end the run once its held-out loss is clearly rising", is_recent=True
    )
    recipe: str = option(
        FAST,
        one_of(*RECIPES),
        "fast or classic. The other defaults shown here are classic's, and fast replaces many",
        metavar="NAME",
        is_recent=True,
    )
    time_budget: float | str = option(
        0.0, duration, "choose --num_steps to finish in this long, such as 10m", is_recent=True
    )
    short_context_steps: int = option(
        0, whole(0), "save work in this many first steps, with --short_context", is_recent=True
    )
    short_context: int = option(
        64, whole(1), "samples heard before a chunk in those steps", is_recent=True
    )
    whole_context_every: int = option(
        0, whole(0), "of those steps, one in this many hears it all; 0 for none", is_recent=True
    )
    input_noise: float = option(
        0.0, non_negative, "on the frames that predict the next, in deviations", is_recent=True
    )


@dataclass(frozen=True)
class OptimizerOptions:
    optimizer: str = option(
        "adam",
        one_of("adam", "sgd", "rmsprop", "muon"),
        "adam, sgd, rmsprop, or muon for the hidden matrices and adam for the rest",
        metavar="NAME",
        classic=True,
    )
    momentum: float = option(0.9, fraction, "for sgd, rmsprop and muon", classic=True)
    adam_beta2: float = option(0.999, fraction, "how slowly Adam forgets the size of gradients")
    adam_epsilon: float = option(1e-4, positive, "what Adam adds to that size")
    l2_regularization_strength: float = option(
        0.0, non_negative, "on weights, not biases", classic=True
    )
    clip_norm: float = option(
        0.0, non_negative, "scale a longer gradient down to this length; 0 for never"
    )
    ema_decay: float = option(
        0.0, fraction, "keep a moving average of the weights for generation, such as 0.999"
    )
    muon_weight_decay: float = option(
        0.0, fraction, "Muon shrinks its matrices by this times its rate", is_recent=True
    )
    new_speakers_only: bool = option(
        False,
        boolean,
        "train only the rows of speakers that the model lacks; its voices stay as they are",
        is_recent=True,
    )
    smooth_codes: bool = option(
        False, boolean, "let neighbouring mu-law codes learn together", is_recent=True
    )


@dataclass(frozen=True)
class LearningRateOptions:
    learning_rate: float = option(1e-3, non_negative, "at its peak; Muon's follows", classic=True)
    warmup_steps: int = option(0, whole(0), "rise to it over this many steps")
    lr_schedule: str = option(
        "constant",
        one_of("constant", "anytime", "cosine", "linear", "step"),
        "constant, anytime, cosine, linear or step",
        metavar="NAME",
    )
    decay_steps: int = option(
        0, whole(0), "until the rate is 0 (0 for --num_steps), or between two decays"
    )
    decay_rate: float = option(0.5, share, "the factor of each decay of the step schedule")
    lr_drops: str = option(
        "",
        drops,
        "factors for when the smoothed loss falls under levels, such as 1.5:0.1,0.5:0.1",
        metavar="LOSS:FACTOR,...",
    )
    muon_learning_rate: float = option(
        0.02, non_negative, "Muon's own peak, on the same schedule", is_recent=True
    )


@dataclass(frozen=True)
class DeviceOptions:
    device: str = option(
        "auto", one_of("auto", "cpu", "gpu"), "auto, cpu or gpu", metavar="NAME", per_machine=True
    )
    num_towers: int = option(1, _towers, "copies of the model, one on each device")
    piece_size: int = option(
        0, whole(0), "most targets computed at once; 0 chooses what fits", per_machine=True
    )
    cluster_timeout: float | str = option(
        300.0,
        duration,
        "how long to wait for the other workers of a cluster; 0 waits for ever",
        per_machine=True,
    )
    mixed_precision: str = option(
        "off",
        one_of("off", "bfloat16", "float16"),
        "off, bfloat16 or float16; the weights stay float32",
        metavar="TYPE",
        is_recent=True,
    )
    xla: bool = option(
        False, boolean, "compile each tower with XLA", per_machine=True, is_recent=True
    )


@dataclass(frozen=True)
class ReportingOptions:
    store_metadata: bool = option(
        False, boolean, "trace and profile every 50 steps", classic=True, per_machine=True
    )
    histograms: bool = option(
        False, boolean, "of the weights, every 50 steps", classic=True, per_machine=True
    )
    clip_seconds: float = option(
        1.0, non_negative, "length of the generated clips; 0 for none", per_machine=True
    )


@dataclass(frozen=True)
class TrainOptions(
    ReportingOptions, DeviceOptions, LearningRateOptions, OptimizerOptions, RunOptions, DataOptions
):
    """What a run stores, and resumes with."""


@dataclass(frozen=True)
class TrainKeywords(TrainOptions, LaunchOptions):
    """All that `wavenet.train` and its command take."""
