"""Choosing the command, and turning its outcome into an exit code."""

from __future__ import annotations

import gc
import os
import sys
import traceback
from contextlib import suppress
from typing import NoReturn, Sequence

from wavenet import __version__
from wavenet.config.checks import boolean
from wavenet.errors import InputError, WaveNetError, describe_error, printable, suggestion
from wavenet.system.console import log_printed
from wavenet.system.signals import Interrupts
from wavenet.system.tf_startup import set_up_tensorflow


def main(words: Sequence[str], interrupts: Interrupts) -> int:
    debug = False
    try:
        from wavenet.cli import commands  # Late, so that a signal meanwhile exits cleanly.

        if words and words[0] in ("-h", "--help", "--version"):
            print(f"tf-wavenet {__version__}" if words[0] == "--version" else commands.usage())
            return 0
        if not words or words[0] not in commands.COMMANDS:
            hint = suggestion(words[0], commands.COMMANDS) if words else ""
            raise InputError(f"start with a command: {', '.join(commands.COMMANDS)}.{hint}")
        flags = commands.build_parser(words[0]).parse(words[1:])
        debug = boolean.read(flags.pop("debug", False), "--debug")
        set_up_tensorflow(debug)
        commands.COMMANDS[words[0]].run(flags, interrupts)
    except KeyboardInterrupt:
        return 128 + (interrupts.received or 2)
    except Exception as error:
        if debug:
            traceback.print_exc()
        # A library may turn the KeyboardInterrupt that reaches its import into an ImportError.
        if not (interrupts.received and isinstance(error, ImportError)):
            with suppress(OSError):
                print(f"error: {printable(describe_error(error))}", file=sys.stderr)
            return error.exit_code if isinstance(error, WaveNetError) else 1
    return 128 + interrupts.received if interrupts.received else 0


def _replace_closed_streams() -> None:
    """After `>&-`, Python has no stream, and the next file to be opened would take its number."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115


def _let_go_of_closed_pipes() -> None:
    """Drop what cannot be flushed, which Python would report at exit with another code."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def run(*command: str) -> NoReturn:
    """Run a command as a whole process: take over its signals and its log, and exit."""
    _replace_closed_streams()
    interrupts = Interrupts()
    interrupts.listen()
    for stream in (sys.stdout, sys.stderr):
        # A name that the terminal's encoding lacks must not end a run.
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with log_printed():
        code = main([*command, *sys.argv[1:]], interrupts)
    _let_go_of_closed_pipes()
    gc.freeze()  # Python would spend seconds collecting a large graph on its way out.
    sys.exit(code)
