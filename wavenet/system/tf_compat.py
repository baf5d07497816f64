"""TensorFlow itself: every difference between 1.15 and today's release, and its errors in words."""

from __future__ import annotations

import re
import sys
from contextlib import contextmanager
from typing import Any, Callable, Iterator, Sequence

from wavenet.errors import WaveNetError
from wavenet.system import machine
from wavenet.system.tf_startup import banners_held_back, import_tensorflow

tf = import_tensorflow()
IS_TF1 = tf.__version__.startswith("1.")
Tensor = Any  # TensorFlow ships no type hints.
# Runs the ops on the caller's thread, which keeps their activations in one core's cache.
ON_THIS_THREAD = tf.RunOptions(inter_op_thread_pool=-1)

if IS_TF1:
    GPU_ADVICE = "TensorFlow 1.15 needs an NVIDIA driver, CUDA 10.0 and cuDNN 7"
elif sys.platform == "linux":
    GPU_ADVICE = 'install an NVIDIA driver, and run `pip install ".[gpu]"` in the checkout'
else:
    GPU_ADVICE = "use Linux, or WSL 2 on Windows: TensorFlow has no CUDA build for this system"

_ROOT_ERROR = re.compile(r"^\s*\(0\) [A-Za-z_ ]+: (.+)", re.MULTILINE)
_PREAMBLE = re.compile(r"$|\s|Graph execution error|Detected at node|Node: ")
_GPU_DID_NOT_START = re.compile(r"blas|cudnn|cuda.*out.of.memory", re.IGNORECASE)


def gpu_count() -> int:
    """Count the GPUs, without opening a context on any of them."""
    return len(tf.config.experimental.list_physical_devices("GPU"))


def session_config(cpus: int = 1) -> Any:
    """Return the settings of a session on that many virtual CPUs, or with 0 of one on GPUs."""
    config = tf.ConfigProto()
    # Optimising our graphs takes seconds for each tower, and saves next to no work.
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    if cpus:
        config.device_count.update({"CPU": cpus, "GPU": 0})
        # The cores take different ops, and never share one, so its sums do not depend on them.
        config.intra_op_parallelism_threads = 1
        config.session_inter_op_thread_pool.add(num_threads=machine.usable_cores())
    return config


def open_session(config: Any) -> Any:
    sess = tf.Session(config=config)
    with banners_held_back():
        sess.run(tf.no_op("first_run"))
    return sess


def compiled(function: Callable[..., Tensor]) -> Any:
    """Compile a function with XLA, which does so again for each new shape of its arguments."""
    switch = "experimental_compile" if IS_TF1 else "jit_compile"
    return tf.function(function, autograph=False, **{switch: True})


def zero_variable(shape: Sequence[int], name: str) -> Tensor:
    with tf.control_dependencies(None):
        return tf.Variable(tf.zeros(shape), name=name, use_resource=True)


def add_in_order(tensors: Sequence[Tensor]) -> Tensor:
    """Add in pairs. `add_n` starts with whichever input's memory it can reuse, so its sums vary."""
    half = len(tensors) // 2
    return add_in_order(tensors[:half]) + add_in_order(tensors[half:]) if half else tensors[0]


def with_gradient(
    output: Tensor, inputs: Sequence[Tensor], backward: Callable[[Tensor], Sequence[Tensor]]
) -> Tensor:
    """Return `output`, whose gradient `backward` turns into those of the `inputs`.

    Unlike `tf.custom_gradient`, this does not keep the graph alive for as long as the process.
    """
    with output.graph.gradient_override_map({"IdentityN": "WaveNetGivenGradient"}):
        marked = tf.identity_n([output, *inputs])[0]
    marked.op.backward = backward
    return marked


@tf.RegisterGradient("WaveNetGivenGradient")
def _given_gradients(op: Any, upstream: Tensor, *_unused: Tensor) -> list[Tensor | None]:
    return [None, *op.backward(tf.convert_to_tensor(upstream))]


def root_cause(error: Exception) -> str:
    """Return the line of an error that matters. TensorFlow puts it between two stack traces."""
    message = str(getattr(error, "message", error))
    root = _ROOT_ERROR.search(message)
    if root:
        return root.group(1).strip()
    lines = (line for line in message.splitlines() if not _PREAMBLE.match(line))
    return next(lines, message).strip()


@contextmanager
def tensorflow_errors_explained() -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        cause = root_cause(error).rstrip(".")
        if _GPU_DID_NOT_START.search(cause):
            fix = (
                "The GPU's libraries could not start, usually because its memory is full. See "
                "what holds it with nvidia-smi, or choose another with CUDA_VISIBLE_DEVICES."
            )
        elif isinstance(error, tf.errors.ResourceExhaustedError):
            fix = "Free some memory, or use a smaller model."
        else:
            fix = "Add --debug for TensorFlow's own log."
        raise WaveNetError(f"TensorFlow failed: {cause} ({type(error).__name__}). {fix}") from error
