"""A real TensorBoard on loopback, in a real browser that can reach nothing else."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from tests.helpers import read_until, started
from wavenet.runs.directory import RunDirectory
from wavenet.runs.events import write_hparams

pytestmark = pytest.mark.slow
SPANS = {"reader wait", "tower_0", "tower_1", "layer3", "average_gradients", "update"}
ROWS = ("reader, thread 0", "tower_0", "tower_1", "memory in use")
HOSTILE = "<img src=x id=injected>"


@pytest.fixture(scope="module")
def address(browser, trained, tmp_path_factory):
    logdir = tmp_path_factory.mktemp("board")
    shutil.copytree(trained, logdir / "run")  # The profile plugin writes beside its data.
    stored = RunDirectory(trained).read_record()
    changed = {"labels": HOSTILE, "gc_channels": None, "silence_threshold": 0.1}
    second = shutil.copytree(trained, logdir / "second", ignore=lambda *_: ["plugins"])
    write_hparams(second, stored.params, {**stored.options, **changed})  # As a resume does.
    words = [sys.executable, "-m", "tensorboard.main", "--logdir", logdir]
    with started([*words, "--host=127.0.0.1", "--port=0"], stderr=subprocess.STDOUT) as process:
        yield re.search(r"http://\S+", read_until(process, "TensorBoard 2")).group()


@pytest.mark.parametrize("width", [1280, 768])
def test_the_loss_is_on_the_first_screen_and_hparams_compares_runs(page, address, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(address)
    first = page.locator("scalar-card").first
    assert first.locator(".tag").first.inner_text().split() == ["Loss", "/loss"]
    assert first.bounding_box()["y"] < 400

    page.goto(f"{address}#hparams")
    table = page.locator("tf-hparams-table-view")
    table.get_by_text("Loss/validation_loss").first.wait_for(state="attached")
    table.get_by_text(HOSTILE).wait_for()
    assert page.locator("#injected").count() == 0
    headers = [text.strip() for text in table.locator("vaadin-grid-cell-content").all_inner_texts()]
    assert headers.index("labels") < headers.index("adam_beta2")  # It differs.


def test_hparams_sorts_by_an_option_that_one_run_lacks(page, address):
    for column in ("gc_channels", "silence_threshold"):
        request = {
            "colParams": [{"hparam": column, "order": "ORDER_ASC"}],
            "allowedStatuses": ["STATUS_UNKNOWN"],
            "sliceSize": 9,
        }
        url = f"{address}data/plugin/hparams/session_groups"
        groups = page.request.post(url, data=request).json()["sessionGroups"]
        assert [group["name"] for group in groups] == ["second", "run"]


def test_biases_have_readable_names(page, address):
    tags = page.request.get(f"{address}data/plugin/scalars/tags").text()
    tags += page.request.get(f"{address}data/plugin/histograms/tags").text()
    graph = page.request.get(f"{address}data/plugin/graphs/graph?run=run").text()
    assert "gradient_norms/dilated_stack/layer0/dense_bias" in tags and "Variable" not in tags
    assert "histograms/postprocessing/postprocess2_bias" in tags
    assert "wavenet/skip_biases" in graph and "wavenet/Variable" not in graph


def test_scalars_load(page, address):
    with page.expect_response(re.compile(r"scalars/scalars.*")) as answer:
        page.goto(f"{address}#scalars&tagFilter=^loss$")
    assert answer.value.ok
    page.locator("tf-scalar-card path[d^='M']").first.wait_for(state="attached")
    rows = page.request.get(f"{address}data/plugin/scalars/scalars?run=run&tag=loss").json()
    assert [step for _, step, _ in rows] == list(range(12))


def test_audio_plays(page, address):
    page.goto(f"{address}#audio")
    player = page.locator("tf-audio-loader audio[src]").first
    seconds = player.evaluate("async a => { a.muted = true; await a.play(); return a.duration }")
    assert seconds == pytest.approx(0.1, abs=0.01)


def test_graph_colours_by_compute_time_with_histograms_on(page, address):
    errors = []
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.goto(f"{address}#graphs&run=run")
    page.locator("g.node[data-name='tower_0']").first.wait_for()
    page.locator("tf-graph-controls paper-dropdown-menu").nth(1).click()
    page.locator("paper-item", has_text="step_0008").click()
    page.locator("#compute-time-radio-button:not([disabled])").click()
    page.locator("tf-graph-controls .devices-checkbox input").first.check()

    def redness(node):
        fill = node.evaluate("e => getComputedStyle(e).fill")
        channels = list(map(int, re.findall(r"\d+", fill)))
        return channels[0] - channels[1] if channels else 0

    scopes = {
        name: page.locator(f"g.node[data-name='{name}'] > .nodeshape rect").first
        for name in ("tower_0", "tower_1", "reader")
    }
    for _ in range(100):
        red = {name: redness(node) for name, node in scopes.items()}
        if len(set(red.values())) > 1:
            break
        page.wait_for_timeout(200)
    assert red["reader"] < min(red["tower_0"], red["tower_1"]) and red["tower_0"] > 0
    assert errors == []


def test_edges_run_from_the_reader_through_each_tower_to_the_optimizer(page, address):
    page.goto(f"{address}#graphs&run=run")
    page.locator("g.node[data-name='average_gradients']").first.wait_for()
    edges = set(page.locator("g.edge").evaluate_all("all => all.map(e => e.dataset.edge)"))
    for tower in ("tower_0", "tower_1"):
        assert {f"reader--{tower}", f"{tower}--average_gradients"} <= edges
    assert "average_gradients--optimizer" in edges


def test_projector_has_the_speakers(page, address):
    with page.expect_response(re.compile("projector/metadata.*name=speakers")) as labels:
        page.goto(f"{address}#projector")
    assert labels.value.text() == "speaker\tid\nann\t0\nbob\t1\n"
    vectors = page.request.get(labels.value.url.replace("/metadata", "/tensor"))
    assert len(vectors.body()) == 2 * 4 * 4


@pytest.mark.parametrize("source", ["the profile", "timeline.trace"])
def test_trace_viewer_shows_a_step(page, address, trained, source):
    """The viewer is Chrome's own, so it also shows what Chrome makes of `timeline.trace`."""
    request = re.compile(r"profile/data\?.*trace_viewer")
    own = json.loads((trained / "timeline.trace").read_text())
    if source == "timeline.trace":
        page.route(request, lambda route: route.fulfill(json={**route.fetch().json(), **own}))
    page.goto(f"{address}#profile")
    profile = page.frame_locator("iframe:visible")
    profile.get_by_text("Device type").wait_for()
    profile.locator("mat-select").nth(1).click()
    with page.expect_response(request) as trace:
        profile.get_by_role("option", name=re.compile("trace.viewer", re.I)).first.click()
    viewer = profile.frame_locator("iframe:visible").locator("tr-ui-timeline-track-view")
    for row in ROWS:
        viewer.get_by_text(row).first.wait_for()
    # Events are painted on a canvas, so read them from what the viewer was sent.
    assert {event.get("name") for event in trace.value.json()["traceEvents"]} >= SPANS
