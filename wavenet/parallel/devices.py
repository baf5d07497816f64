"""Which devices a run uses, how its session is set up, and how much work each takes at once."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from wavenet.errors import InputError, count
from wavenet.parallel.pieces import SMALLEST_PIECE, choose_size, piece_bytes
from wavenet.runtime import machine
from wavenet.runtime.tf_compat import GPU_ADVICE, gpu_count, tf
from wavenet.spec.params import ModelParams
from wavenet.storage.run_directory import PiecePlan

_SHARE_FOR_PIECES = 0.6  # Of the memory available; the rest covers the estimate's error.


@dataclass(frozen=True)
class Devices:
    on_gpu: bool
    towers: int

    @property
    def names(self) -> list[str]:
        return [f"/device:{'GPU' if self.on_gpu else 'CPU'}:{i}" for i in range(self.towers)]

    def describe(self) -> str:
        if self.on_gpu:
            return f"{count(self.towers, 'GPU')} ({', '.join(self.names)})"
        cores = count(machine.usable_cores(), "core")
        return f"the CPU ({cores}, {count(self.towers, 'tower')}); no GPU is in use"

    def session_config(self) -> Any:
        config = tf.ConfigProto()
        # Optimising this graph takes seconds, and gains nothing that can be measured on a CPU.
        config.graph_options.rewrite_options.disable_meta_optimizer = not self.on_gpu
        if self.on_gpu:
            # For ops with no GPU kernel. `choose_devices` has checked that the GPUs exist.
            config.allow_soft_placement = True
            config.gpu_options.allow_growth = True
            config.gpu_options.visible_device_list = ",".join(map(str, range(self.towers)))
        else:
            config.device_count.update({"CPU": self.towers, "GPU": 0})
            config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
            # A piece runs on one thread from end to end, and the cores take different pieces.
            # That is faster than sharing each op, and the same sums on any number of cores.
            config.intra_op_parallelism_threads = 1
            config.inter_op_parallelism_threads = -1
        return config

    def plan_pieces(self, sess: Any, params: ModelParams, piece_size: int) -> PiecePlan:
        """A `piece_size` of 0 is chosen to fit."""
        if self.on_gpu:
            cards = [d.memory_limit_bytes for d in sess.list_devices() if d.device_type == "GPU"]
            size = piece_size or choose_size(params, int(min(cards) * _SHARE_FOR_PIECES), True)
            return PiecePlan(size, self.towers, batched=True)
        memory = int(machine.available_memory() * _SHARE_FOR_PIECES)
        # With little memory for each core, fewer lanes beat pieces that are nearly all context.
        worthwhile = piece_bytes(params, params.receptive_field // 2)
        for_each = max(memory // machine.usable_cores(), min(worthwhile, memory))
        size = piece_size or choose_size(params, for_each, False)
        return PiecePlan(size, self.towers * self.lanes_per_tower(params, size))

    def require_room(self, params: ModelParams, longest_chunk: int, queued: int) -> None:
        """The kernel kills a process that outgrows the machine, with no error to recover from."""
        needs = {
            "the queued chunks": (
                8 * queued * self.towers * (params.receptive_field + longest_chunk),
                "--batch_size or --sample_size",
            ),
            "the smallest piece": (
                0 if self.on_gpu else piece_bytes(params, SMALLEST_PIECE),
                '"dilations" or the channels',
            ),
        }
        for what, (size, settings) in needs.items():
            if size > machine.total_memory():
                raise InputError(
                    f"{what} would take {size / 2**30:,.0f} GiB, but there are only "
                    f"{machine.total_memory() / 2**30:,.1f}. Lower {settings}."
                )

    def lanes_per_tower(self, params: ModelParams, piece_size: int) -> int:
        """How many pieces a tower runs at once. This changes the speed, never the result."""
        if self.on_gpu:
            return 1
        fitting = machine.available_memory() * _SHARE_FOR_PIECES // piece_bytes(params, piece_size)
        return max(1, min(-(-machine.usable_cores() // self.towers), int(fitting) // self.towers))


def choose_devices(device: str, towers: int) -> Devices:
    found = 0 if device == "cpu" else gpu_count()
    on_gpu = device == "gpu" or found > 0
    if on_gpu and found < towers:
        raise InputError(
            f"this run needs {count(towers, 'GPU')}, but TensorFlow {tf.__version__} found "
            f"{found}. Ask for fewer, or use --device cpu. For GPU support, {GPU_ADVICE}."
        )
    return Devices(on_gpu, towers)
