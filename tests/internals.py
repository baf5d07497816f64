"""The package's inner names, wherever they live, so that moving one breaks no test.

    from tests.internals import Schedule

A name must be defined in one module alone. The name of a module gives that module.
"""

import importlib
import re
import sys
from pathlib import Path

_ROOT = Path(__file__).resolve().parent.parent
_SOURCES = {path: path.read_text(encoding="utf-8") for path in _ROOT.glob("wavenet/**/*.py")}


def _import(paths, name):
    if len(paths) != 1:
        raise AttributeError(f"{len(paths)} modules of the package define {name}")
    parts = paths[0].relative_to(_ROOT).with_suffix("").parts
    return importlib.import_module(".".join(part for part in parts if part != "__init__"))


def _defining(name):
    definition = re.compile(rf"^(?:(?:def|class) {name}\b|{name}(?::.*)? = )", re.MULTILINE)
    return [path for path, source in _SOURCES.items() if definition.search(source)]


def __getattr__(name):
    paths = _defining(name) if not name.startswith("__") else []
    if paths:
        return getattr(_import(paths, name), name)
    return _import([path for path in _SOURCES if path.stem == name], name)


def replace_everywhere(monkeypatch, name, value):
    """Replace a function or a constant in its module, and in each that has imported it."""
    original = __getattr__(name)
    for key, module in list(sys.modules.items()):
        if key.startswith("wavenet.") and vars(module).get(name) is original:
            monkeypatch.setattr(module, name, value)
