"""Runs the examples in README.md and docs/.

A page's `python` and `sh` blocks run in order, in an empty folder that holds a copy of examples/. Its Python
blocks share one namespace. `<!-- not run: reason -->` on the line above a block leaves that block out.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

FENCE = re.compile(r"^(?P<indent> *)```(?P<language>\S*)\n(?P<code>.*?)^(?P=indent)```$", re.M | re.S)
NOT_RUN = re.compile(r"<!-- not run: \S.* -->\n\Z")
RUN_LANGUAGES = {"python", "sh"}
DATA_LANGUAGES = {"text", "toml", "json", "csv", "math"}


class Example(NamedTuple):
    line: int
    language: str
    code: str


def examples_in(text):
    for block in FENCE.finditer(text):
        above = text[: block.start()]
        line, language = above.count("\n") + 1, block["language"]
        # Otherwise a block marked `bash` or `py` would quietly go untested.
        assert language in RUN_LANGUAGES | DATA_LANGUAGES, f"line {line}: unknown language {language!r}"
        if language in RUN_LANGUAGES and not NOT_RUN.search(above):
            yield Example(line, language, re.sub(f"(?m)^{block['indent']}", "", block["code"]))


def run_page(page):
    namespace = {"__name__": "__main__"}
    for line, language, code in examples_in(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(compile("\n" * line + code, str(page), "exec"), namespace)
        else:
            command = ["bash", "-e", "-o", "pipefail", "-c", code]
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
            assert done.returncode == 0, f"{page.name}, line {line}:\n{code}\n{done.stdout}{done.stderr}"


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    """A working folder with the examples, where `python` and `fastmnl` mean this checkout."""
    commands, folder = tmp_path / "bin", tmp_path / "work"
    commands.mkdir()
    for name, arguments in {"python": "", "fastmnl": "-m fastmnl"}.items():
        (commands / name).write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {arguments} "$@"\n')
        (commands / name).chmod(0o755)
    shutil.copytree(ROOT / "examples", folder / "examples")
    monkeypatch.setenv("PATH", str(commands), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("MPLBACKEND", "Agg")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.chdir(folder)
    yield folder
    pyplot.close("all")


@pytest.mark.filterwarnings("ignore:.*non-interactive")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, readers_folder):
    run_page(page)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("```python\nx = 0\n```\n\n```python\n1 / x\n```\n", ZeroDivisionError),
        ("- item\n  ```python\n  1 / 0\n  ```\n", ZeroDivisionError),
        ("```sh\nfalse | cat\ntrue\n```\n", AssertionError),
        ("```bash\ntrue\n```\n", AssertionError),
        ("<!-- not run: slow -->\n```sh\nfalse\n```\n```python\n1 / 0\n```\n", ZeroDivisionError),
    ],
)
def test_a_broken_example_is_noticed(text, error, readers_folder):
    page = readers_folder / "page.md"
    page.write_text(text)
    with pytest.raises(error):
        run_page(page)


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", FENCE.sub("", page.read_text(encoding="utf-8")))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "examples" / "README.md"], ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    prose = FENCE.sub("", page.read_text(encoding="utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)]*)\)", re.sub("`[^`\n]*`", "", prose)):
        file = page.parent / target if target else page
        assert file.exists(), target
        assert not anchor or anchor in anchors_of(file), f"{target}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_every_example_is_listed():
    listed = re.findall(r"(?m)^\| `(\S+\.\w+)` \|", (ROOT / "examples" / "README.md").read_text("utf-8"))
    assert {*listed, "README.md"} == {path.name for path in (ROOT / "examples").glob("[!.]*.*")}
