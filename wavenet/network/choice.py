"""Which network a command runs: the stock one, an edited one, or the user's subclass."""

from __future__ import annotations

import hashlib
import importlib.util
import inspect
import sys
import traceback
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator

from wavenet.errors import InputError, describe_error, listing, printable
from wavenet.system.files import require_file
from wavenet.system.tf_startup import import_tensorflow

_FOLDER = Path(__file__).parent
_DEFINITION = ("network.py", "base.py", "precision.py", "rows.py", "weights.py")
# The accelerators are known to match the definition that has this digest, as a test checks them
# against it. So the stock network starts with no check, and generates without TensorFlow.
CHECKED_DIGEST = "aa07a1968960bb2b"
EDITED = "the edited wavenet.Network"


def definition_digest() -> str:
    source = "".join((_FOLDER / name).read_text(encoding="utf-8") for name in _DEFINITION)
    return hashlib.sha256(source.encode()).hexdigest()[:16]


def changed_network(given: str | type | None) -> Any:
    """Return the class that `--network` or an edit asks for, or None for the stock network."""
    if given is None and _is_unedited():
        return None
    import_tensorflow()  # Quietly, before the user's file imports it.
    from wavenet.network.network import Network

    network = _import_class(given) if isinstance(given, str) else given or Network
    if not (inspect.isclass(network) and issubclass(network, Network)):
        raise InputError(f"--network {printable(str(given))} is no subclass of wavenet.Network.")
    return None if network is Network and _is_unedited() else network


def _is_unedited() -> bool:
    """Return whether the source is as it was checked, and no program has replaced a method."""
    module = sys.modules.get("wavenet.network.network")
    is_patched = module is not None and vars(module.Network) != module.STOCK_METHODS
    return definition_digest() == CHECKED_DIGEST and not is_patched


def network_name(network: type) -> str:
    """Return the likes of "relu.py:Relu". It has no folder, as exports get shared."""
    if network.__module__ == "wavenet.network.network":
        return EDITED
    file = getattr(sys.modules.get(network.__module__), "__file__", None) or "FILE.py"
    return f"{Path(file).name}:{network.__name__}"


def _import_class(spelt: str) -> Any:
    file, _, name = spelt.rpartition(":")
    path = require_file(Path(file).expanduser())
    spec: Any = importlib.util.spec_from_file_location(f"wavenet_network_{path.stem}", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    with users_code(printable(file)):
        spec.loader.exec_module(module)
    if not hasattr(module, name):
        classes = listing([key for key, each in vars(module).items() if inspect.isclass(each)])
        raise InputError(f"{printable(file)} has no class {name}. It has {classes or 'none'}.")
    return getattr(module, name)


@contextmanager
def users_code(name: str) -> Iterator[None]:
    """Explain an error from the network called `name`, with the last line that is the user's."""
    try:
        yield
    except Exception as error:
        libraries = (str(_FOLDER.parent), sys.prefix, sys.base_prefix, "<frozen")
        frames = traceback.extract_tb(error.__traceback__)
        own = [each for each in frames if not each.filename.startswith(libraries)]
        own = own or [each for each in frames if each.filename == str(_FOLDER / "network.py")]
        place = f" in {own[-1].filename}, line {own[-1].lineno}" if own else ""
        raise InputError(f"{name} fails{place}: {describe_error(error)}") from error
