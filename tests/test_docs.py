import re

import pytest

from tests.helpers import ROOT
from wavenet.cli.commands import build_parser
from wavenet.config.params import ModelParams
from wavenet.config.settings import declared_in

MANUAL = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
PAGES = sorted({*MANUAL, *ROOT.glob("*.md"), *ROOT.glob("[a-z]*/**/README.md")})


@pytest.mark.parametrize("command", ["train", "generate", "evaluate", "export", "inspect", "runs"])
def test_every_flag_is_on_some_page(command):
    named = set(re.findall(r"--\w+", " ".join(page.read_text() for page in PAGES)))
    assert set(build_parser(command).flags) - named == set()


def test_every_parameter_is_on_the_page_of_models():
    page = (ROOT / "docs/models.md").read_text()
    assert [key for key in declared_in(ModelParams) if not re.search(f'[`"]{key}[`"]', page)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_and_named_source_file_exists(page):
    text = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
    for name in re.findall(r"`(\w+/[\w/]+\.py)`", text):
        assert (ROOT / name).exists() or (ROOT / "wavenet" / name).exists(), name
