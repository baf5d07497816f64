import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.helpers import ROOT, TINY, execute, train, wavenet_command, write_corpus, write_json

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("WAVENET_TEST_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skipping is not allowed here: {report.longrepr}"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["WAVENET_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("WAVENET_TEST_DATA"):
        pytest.skip("WAVENET_TEST_DATA does not name the real audio and reference checkpoints")
    return Path(os.environ["WAVENET_TEST_DATA"])


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="session")
def tiny(tmp_path_factory, corpus):
    """Flags that train a tiny model on a tiny corpus."""
    params = write_json(tmp_path_factory.mktemp("params") / "tiny.json", TINY)
    short = ["--recipe", "classic", "--sample_size", 700, "--clip_seconds", 0]
    return ["--data_dir", corpus, "--wavenet_params", params, *short]


@pytest.fixture(scope="session")
def trained(tmp_path_factory, tiny):
    """A finished run with speakers and everything for TensorBoard. Copy it before changing it."""
    run = tmp_path_factory.mktemp("trained") / "run"
    flags = (
        "--gc_channels 4 --num_steps 12 --clip_seconds 0.1 --checkpoint_every 4 --num_towers 2 "
        "--validation_split 0.3 --learning_rate 0.01 --l2_regularization_strength 1e-4 "
        "--store_metadata --histograms --device cpu"
    )
    # It starts cold, as tests read what it printed.
    result = train(*tiny, "--logdir", run, *flags.split(), timeout=300)
    (run.parent / "stdout").write_text(result.stdout)
    (run.parent / "stderr").write_text(result.stderr)
    return run


@pytest.fixture(scope="session")
def exported(trained):
    wavenet_command("export", trained, trained.parent / "models" / "model.npz")
    return trained.parent / "models" / "model.npz"


@pytest.fixture(scope="session")
def ten_steps(tmp_path_factory, tiny):
    """Flags, and the checkpoint that they give with one tower and a batch of four."""
    flags = [*tiny, "--gc_channels", 4, "--num_steps", 10, "--validation_split", 0.3]
    run = tmp_path_factory.mktemp("one_tower")
    train(*flags, "--logdir", run, "--batch_size", 4)
    return flags, run / "model.ckpt-9"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("no Chromium on the path, so nothing was tested in a browser")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_OFFLINE)


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    page.set_default_timeout(45_000)
    yield page
    page.close()


@pytest.fixture(scope="session")
def espeak():
    if not shutil.which("espeak-ng"):
        pytest.skip("no espeak-ng on the path, so no text was read")


@pytest.fixture(scope="session")
def players():
    """The folder of Piper's and sherpa-onnx's programs."""
    if not (ROOT / ".venv-players/.installed").exists():
        pytest.skip("Piper is not installed. `make test` installs it")
    return ROOT / ".venv-players/bin"


@pytest.fixture
def with_ffmpeg():
    if not shutil.which("ffmpeg"):
        pytest.skip("no ffmpeg on the path")


@pytest.fixture
def without_ffmpeg(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))


@pytest.fixture
def mpiexec():
    """Runs one command for each worker."""
    program = shutil.which("mpiexec", path=str(Path(sys.executable).parent))
    if not program:
        pytest.skip("cluster tests need the packages mpi4py and mpich")

    def run(*commands, code=0):
        words = [word for command in commands for word in (":", "-n", 1, *command)]
        environment = {**os.environ, "PYTHONPATH": str(ROOT)}
        return execute([program, *words[1:]], code, env=environment, stdin=subprocess.DEVNULL)

    return run
