import ast
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.helpers import ROOT, copy_of_the_checkout, execute


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_down_the_list_in_the_architecture_page():
    page = (ROOT / "ARCHITECTURE.md").read_text().split("```")[1]
    order = [name for line in page.splitlines() for name in re.findall(r"(\w+)(?:/|\.py)", line)]
    parts = {path.stem for path in ROOT.glob("wavenet/[a-z]*")} - {"presets", "pretrained", "py"}
    assert sorted(order) == sorted(parts)
    for path in ROOT.glob("wavenet/**/[a-z]*.py"):
        own = Path(path.relative_to(ROOT).parts[1]).stem
        for package, part, *_ in (f"{name}.".split(".") for name in imported_packages(path)):
            if package == "wavenet" and part != "__version__":
                assert order.index(part) >= order.index(own), f"{path} imports {part}"


def test_no_modules_import_each_other_in_a_circle():
    import graphlib  # Python 3.7 lacks it, and collects this file too.

    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path
        for path in ROOT.glob("wavenet/**/[a-z]*.py")
    }
    imports = {
        module: {m for name in imported_packages(path) for m in (name, name.rpartition(".")[0])}
        for module, path in paths.items()
    }
    assert "wavenet.config.heads" in imports["wavenet.config.params"]
    graphlib.TopologicalSorter(imports).prepare()  # It raises on a cycle.


def test_every_import_is_a_listed_dependency():
    names = {n.split(".")[0] for p in ROOT.glob("wavenet/**/*.py") for n in imported_packages(p)}
    listed = set(re.findall(r"^\w+", (ROOT / "requirements.txt").read_text(), re.MULTILINE))
    listed.add("markdown_it")  # Of markdown-it-py.
    # numba pins llvmlite, and only type checkers import typing_extensions.
    unlisted = names - listed - sys.stdlib_module_names - {"mpi4py", "onnx", "speechmos"}  # Extras.
    assert unlisted == {"wavenet", "llvmlite", "typing_extensions"}


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.drill)])
def test_installed_outside_the_checkout(tmp_path, source):
    copy = copy_of_the_checkout(tmp_path / "source")
    if source == "wheel":
        execute([sys.executable, "-m", "build", "--outdir", "dist", copy])
        (target,) = (tmp_path / "dist").glob("tf_wavenet-*.whl")
    else:
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for words in (["init"], ["add", "."], [*identity, "commit", "-m", "test"]):
            execute(["git", "-C", copy, *words])
        target = f"git+file://{copy}"
    execute([sys.executable, "-m", "venv", "env"])
    execute(["env/bin/pip", "install", "--no-deps", target])
    shutil.rmtree(copy)
    # Borrow the dependencies. A folder added this way does not bring its editable installs.
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    where = execute(["env/bin/python", "-c", "import wavenet; print(wavenet.__file__)"]).stdout
    assert where.startswith(str(packages)) and (packages / "wavenet" / "py.typed").exists()
    for data in ("presets/*", "pretrained/*", "evaluation/*.html"):
        names = [sorted(p.name for p in root.glob(f"wavenet/{data}")) for root in (packages, ROOT)]
        assert names[0] == names[1]
    if source == "git":  # It installs the same files, so running them once is enough.
        return
    execute(
        [
            "env/bin/wavenet",
            "train",
            "--demo",
            "--num_steps=2",
            "--clip_seconds=0",
            "--logdir",
            "run",
        ]
    )
    assert (tmp_path / "run/model.ckpt-1.index").exists()
