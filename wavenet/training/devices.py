"""Which devices a run uses, how its session is set up, and how much work each takes at once."""

from __future__ import annotations

import ctypes
import logging
import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from wavenet.config.architecture import Architecture
from wavenet.config.params import ModelParams
from wavenet.errors import InputError, count
from wavenet.network.fused_stack import why_unfusable
from wavenet.network.passes import Shortcuts
from wavenet.network.precision import FLOAT32, Precision
from wavenet.runs.directory import PiecePlan
from wavenet.system import machine
from wavenet.system.arrays import ceil_div
from wavenet.system.tf_compat import GPU_ADVICE, IS_TF1, gpu_count, session_config, tf
from wavenet.training.pieces import SMALLEST_PIECE, choose_size, piece_bytes

log = logging.getLogger(__name__)


_SHARE_FOR_PIECES = 0.6  # Of the memory available; the rest covers the estimate's error.
_BYTES_PER_QUEUED_SAMPLE = 24  # As an input and a target: in an example, a piece and a queue.

_DRIVER = "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"
_NO_DEVICE = 100  # CUDA_ERROR_NO_DEVICE
# Without any one of these, TensorFlow uses no GPU.
_LIBRARIES = (
    "libcudart.so.10.0 libcublas.so.10.0 libcufft.so.10.0 libcurand.so.10.0 libcusolver.so.10.0 "
    "libcusparse.so.10.0 libcudnn.so.7"
    if IS_TF1
    else "libcudart.so.12 libcublas.so.12 libcublasLt.so.12 libcufft.so.11 libcusolver.so.11 "
    "libcusparse.so.12 libcudnn.so.9"
).split()


@dataclass(frozen=True)
class Devices:
    on_gpu: bool
    towers: int
    precision: Precision = FLOAT32
    xla: bool = False
    cards: tuple[int, ...] = ()  # Among the visible GPUs. By default, the first.
    max_lanes: int = sys.maxsize  # For each tower. A small step has no work for more.

    @property
    def names(self) -> list[str]:
        kind = "GPU" if self.on_gpu else "CPU"
        return [f"/device:{kind}:{index}" for index in range(self.towers)]

    @property
    def trace_level(self) -> int:
        """Timing a GPU's own work needs TensorFlow's profiler, which only one tower can hold."""
        is_one_gpu = self.on_gpu and self.towers == 1
        return tf.RunOptions.FULL_TRACE if is_one_gpu else tf.RunOptions.SOFTWARE_TRACE

    def shortcuts(self, architecture: Architecture) -> Shortcuts:
        fuses = not (self.on_gpu or why_not_fused(architecture))
        return Shortcuts(self.precision, fuses=fuses)

    def describe(self) -> str:
        if self.on_gpu:
            return f"{count(self.towers, 'GPU')} ({', '.join(self.names)})"
        cores = count(machine.usable_cores(), "core")
        return f"the CPU ({cores}, {count(self.towers, 'tower')}); no GPU is in use"

    def session_config(self) -> Any:
        config = session_config(cpus=0 if self.on_gpu else self.towers)
        if self.on_gpu:
            # For ops with no GPU kernel. `choose_devices` has checked that the GPUs exist.
            config.allow_soft_placement = True
            config.gpu_options.allow_growth = True
            cards = self.cards or range(self.towers)
            config.gpu_options.visible_device_list = ",".join(map(str, cards))
        return config

    def plan_pieces(
        self,
        sess: Any,
        params: ModelParams,
        piece_size: int,
        stored: PiecePlan | None = None,
        grouped: bool = False,
    ) -> PiecePlan:
        """Choose how steps are cut. A `piece_size` of 0 is chosen to fit.

        A CPU keeps a `stored` plan, to resume exactly. A GPU is not exact anyway, and plans anew,
        so that one shortage does not shrink its pieces for good.
        """
        if self.on_gpu:
            cards = [d.memory_limit_bytes for d in sess.list_devices() if d.device_type == "GPU"]
            memory = int(min(cards) * _SHARE_FOR_PIECES)
            activation_bytes = self.precision.activation_type.size
            size = piece_size or choose_size(params, memory, True, activation_bytes)
            return PiecePlan(size, slots=self.towers, batched=True, few_shapes=self.xla)
        if stored is not None and not stored.batched:
            return replace(stored, grouped=grouped, few_shapes=self.xla)
        memory = int(machine.available_memory() * _SHARE_FOR_PIECES)
        # With little memory for each core, fewer lanes beat pieces that are nearly all context.
        worthwhile = piece_bytes(params, params.receptive_field // 2)
        for_each_core = max(memory // machine.usable_cores(), min(worthwhile, memory))
        size = piece_size or choose_size(params, for_each_core, on_gpu=False)
        slots = self.towers * self.threads_per_tower(params, size)
        return PiecePlan(size, slots, grouped=grouped, few_shapes=self.xla)

    def threads_per_tower(self, params: ModelParams, piece_size: int) -> int:
        """Return how many pieces a tower can run at once."""
        if self.on_gpu:
            return 1
        memory = int(machine.available_memory() * _SHARE_FOR_PIECES)
        by_memory = memory // piece_bytes(params, piece_size) // self.towers
        by_cores = ceil_div(machine.usable_cores(), self.towers)
        return max(1, min(by_cores, by_memory, self.max_lanes))

    def require_room(self, params: ModelParams, longest_chunk: int, queued_chunks: int) -> None:
        """Refuse a run that would outgrow the machine, which the kernel would simply kill."""
        queued_samples = queued_chunks * (params.receptive_field + longest_chunk)
        _require_memory(
            _BYTES_PER_QUEUED_SAMPLE * params.target_channels * queued_samples,
            what="the queued chunks",
            settings="--batch_size or --sample_size",
        )
        if not self.on_gpu:
            _require_memory(
                piece_bytes(params, SMALLEST_PIECE),
                what="the smallest piece",
                settings='"dilations" or the channels',
            )


def why_not_fused(architecture: Architecture) -> str:
    """Return why a CPU cannot use the fused stack, or nothing if it can."""
    variant = architecture.variant
    return why_unfusable(architecture.params) or (variant.why_not_fused if variant else "")


def _require_memory(size: int, what: str, settings: str) -> None:
    total = machine.total_memory()
    if size > total:
        raise InputError(
            f"{what} would take {size / 2**30:,.0f} GiB, but there are only "
            f"{total / 2**30:,.1f}. Lower {settings}."
        )


def choose_devices(
    device: str, towers: int, mixed_precision: str = "off", xla: bool = False, place: int = 0
) -> Devices:
    """Choose devices by the training options of these names, and a worker's `place`."""
    on_gpu = _is_on_gpu(device, towers)
    # They wrap around, as a scheduler may show each worker its own cards under the same numbers.
    cards = tuple((place * towers + tower) % gpu_count() for tower in range(towers) if on_gpu)
    return Devices(on_gpu, towers, _precision(mixed_precision, on_gpu), xla, cards)


def _precision(narrow_type: str, on_gpu: bool) -> Precision:
    if narrow_type == "off":
        return FLOAT32
    if on_gpu and IS_TF1 and narrow_type == "bfloat16":
        raise InputError("TensorFlow 1.15 has no bfloat16 on a GPU. Use --mixed_precision float16.")
    if on_gpu:
        return Precision(narrow_type, narrows_activations=True)
    # A CPU's elementwise ops are slower in 16 bits, so its activations stay float32.
    if not IS_TF1 and machine.multiplies_natively(narrow_type):
        return Precision(narrow_type)
    lack = "TensorFlow 1.15 uses no CPU" if IS_TF1 else "this CPU has no"
    log.warning(
        f"{lack} instructions for {narrow_type} products. They are rounded as if it did, which is "
        "slower than --mixed_precision off."
    )
    return Precision(narrow_type, is_emulated=True)


def _is_on_gpu(device: str, towers: int) -> bool:
    if device == "cpu":
        return False
    found = gpu_count()
    if found >= towers:
        return True
    reason = None if found else why_no_gpu()
    if device == "auto" and not found:
        if reason:
            log.warning(f"there is an NVIDIA driver, but no usable GPU: {reason}.")
        return False
    advice = f"There is a driver, but {reason}" if reason else f"For GPU support, {GPU_ADVICE}"
    raise InputError(
        f"this run needs {count(towers, 'GPU')}, but TensorFlow {tf.__version__} found "
        f"{found}. Ask for fewer, or use --device cpu.{'' if found else f' {advice}.'}"
    )


def why_no_gpu() -> str | None:
    """Return the cause and the fix, or None if there is no driver, and so no GPU to expect."""
    try:
        driver = ctypes.CDLL(_DRIVER)
    except OSError:
        return None
    if not tf.test.is_built_with_cuda():
        return "this TensorFlow was built without CUDA. NVIDIA GPUs need Linux, or WSL 2"
    status = driver.cuInit(0)
    if status not in (0, _NO_DEVICE):
        return f"the driver cannot start (CUDA error {status}). Check it with nvidia-smi"
    cards = ctypes.c_int(0)
    driver.cuDeviceGetCount(ctypes.byref(cards))
    if not cards.value:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        if visible is not None:
            return f"CUDA_VISIBLE_DEVICES={visible!r} hides every card. Unset it"
        return "the driver reports no card. Check nvidia-smi; a container needs `--gpus all`"
    missing = [name for name in _LIBRARIES if not _is_installed(name)]
    if missing:
        return f"TensorFlow cannot load {', '.join(missing)}. For GPU support, {GPU_ADVICE}"
    return "TensorFlow rejects the cards, perhaps for their age or the driver's. --debug says why"


def _is_installed(library: str) -> bool:
    # TensorFlow finds the libraries that pip installed, although the loader alone does not.
    if any(any(Path(folder).glob(f"nvidia/*/lib/{library}")) for folder in sys.path):
        return True
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
