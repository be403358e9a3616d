"""The examples in the README and the manual run, and their links lead somewhere."""

import re
import shlex

import pytest
from click.testing import CliRunner
from support import ROOT

from hastings.cli import main

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    return [text for language, text in found if language in languages]


def commands():
    """Those that need no file of the reader's, and do not serve for ever."""
    lines = (line for page in PAGES for block in blocks(page, "sh", "console") for line in block.splitlines())
    found = (re.fullmatch(r"(?:\$ )?hastings (.*--(?:density|log-density|target) .*)", line) for line in lines)
    return sorted({match[1] for match in found if match})


@pytest.mark.filterwarnings("error::hastings.ConvergenceWarning", "error::hastings.SlowWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_the_python_blocks_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if page.name == "from-bilby.md":
        pytest.importorskip("bilby")
    scope = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), scope)


@pytest.mark.parametrize("command", commands())
def test_the_commands_succeed(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, shlex.split(command, comments=True))
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_files_that_a_page_names_exist(page):
    text = re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)
    linked = [page.parent / link for link in re.findall(r"\]\(([\w./-]+)[#)]", text)]
    named = [ROOT / name for name in re.findall(r"\b((?:examples|benchmarks|tests)/[\w/]+\.py)", text)]
    assert [path for path in linked + named if not path.exists()] == []
