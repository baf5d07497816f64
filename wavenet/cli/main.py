"""Choosing the command, and turning its outcome into an exit code."""

from __future__ import annotations

import gc
import logging
import os
import sys
import traceback
from importlib import import_module
from typing import NoReturn, Sequence

from wavenet import __version__
from wavenet.errors import InputError, WaveNetError, suggestion
from wavenet.runtime.interrupts import Interrupts

_COMMANDS = {
    "train": "train a model, or resume a run",
    "generate": "make audio from a trained model",
    "evaluate": "score models on a folder of audio",
    "export": "write a model to one file that generates without TensorFlow",
    "inspect": "report what training would see in a corpus",
}


class _Console(logging.Handler):
    """Information to stdout, warnings to stderr, and neither through a progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        is_warning = record.levelno >= logging.WARNING
        stream = sys.stderr if is_warning else sys.stdout
        text = f"warning: {record.getMessage()}" if is_warning else record.getMessage()
        encoding = stream.encoding or "utf-8"
        try:
            tqdm.write(text.encode(encoding, "backslashreplace").decode(encoding), file=stream)
            stream.flush()
        except OSError:
            # Ctrl-C also ends the `tee` that we print to, and the checkpoint is still to be saved.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _usage() -> str:
    commands = "".join(f"  {name:<10}{purpose}\n" for name, purpose in _COMMANDS.items())
    return f"usage: wavenet COMMAND [flags]\n\n{commands}\nEach command has its own --help."


def main(words: Sequence[str], interrupts: Interrupts) -> int:
    debug = False
    try:
        if words and words[0] in ("-h", "--help", "--version"):
            print(f"tf-wavenet {__version__}" if words[0] == "--version" else _usage())
            return 0
        if not words or words[0] not in _COMMANDS:
            hint = suggestion(words[0], _COMMANDS) if words else ""
            raise InputError(f"start with a command: {', '.join(_COMMANDS)}.{hint}")
        command = import_module(f"wavenet.cli.{words[0]}")
        given = command.build_parser().parse(words[1:])
        debug = given.pop("debug", False)
        if debug:
            os.environ["TF_CPP_MIN_LOG_LEVEL"] = "0"
        command.main(given, interrupts)
    except KeyboardInterrupt:
        return 128 + (interrupts.received or 2)
    except Exception as error:
        if debug:
            traceback.print_exc()
        # A library may turn the KeyboardInterrupt that reaches its import into an ImportError.
        if not (interrupts.received and isinstance(error, ImportError)):
            print(f"error: {_describe(error)}", file=sys.stderr)
            return error.exit_code if isinstance(error, WaveNetError) else 1
    return 128 + interrupts.received if interrupts.received else 0


def _describe(error: Exception) -> str:
    if isinstance(error, WaveNetError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        where = f"{error.filename}: " if error.filename else ""
        return f"{where}{error.strerror}. Check the path, its permissions and the free space."
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line} (--debug shows the traceback)"


def run(*command: str) -> NoReturn:
    """The entry point of a process: this takes over its signals and the package's logger."""
    interrupts = Interrupts()
    interrupts.listen()
    logger = logging.getLogger("wavenet")
    logger.addHandler(_Console())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    code = main([*command, *sys.argv[1:]], interrupts)
    gc.freeze()  # Python would spend seconds collecting a large graph on its way out.
    sys.exit(code)
