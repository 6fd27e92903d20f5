"""The examples of the README, docs/getting-started.md and docs/packaging.md run as printed.

Each `sh` or `python` block runs by itself, in an empty directory. A `text` block shows a part of
what the block before it prints, and in it "…" stands for any text. The blocks of packaging.md
share one directory, and a block that follows "as `FILE`:" or "to `FILE`:" is added to that file.
"""

import os
import re
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", "docs/getting-started.md"]
# These lines install or build Spotter, which CI has done before it runs this suite.
SETUP = re.compile(r"^(sudo apt|pip|tools/bazel) .*\n", re.MULTILINE)
INTERPRETERS = {"sh": ["sh", "-ec"], "python": [sys.executable, "-c"]}


def blocks_of(page):
    """Yields each block's language, the line that leads to it, its code and its shown output."""
    text = (ROOT / page).read_text()
    blocks = re.findall(r"([^\n]*)\n+```(\w*)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    for index, (lead, language, code) in enumerate(blocks):
        shown = "".join(body for _, kind, body in blocks[index + 1 : index + 2] if kind == "text")
        if language != "text":
            yield language, lead, code, shown


def examples():
    for page in PAGES:
        for index, (language, _, block, shown) in enumerate(blocks_of(page)):
            marks = [pytest.mark.python] if language == "python" else []
            if code := SETUP.sub("", block):
                yield pytest.param(language, code, shown, marks=marks, id=f"{page}-{index + 1}")


def check_prints(command, shown):
    # A timed search would otherwise keep every CPU busy.
    variables = os.environ | {"SPOTTER_CPUS": "1"}
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, env=variables)

    assert done.returncode == 0, done.stdout + done.stderr
    pieces = (re.escape(" ".join(piece.split())) for piece in shown.split("…"))
    assert re.search(".*".join(pieces), " ".join(done.stdout.split())), done.stdout


@pytest.mark.parametrize(("language", "code", "shown"), list(examples()))
def test_the_example_runs_as_printed(language, code, shown, spotter_command, monkeypatch):
    monkeypatch.setenv("PATH", str(spotter_command.parent), prepend=os.pathsep)
    check_prints([*INTERPRETERS[language], code], shown)


@pytest.fixture
def readers_python(tmp_path, monkeypatch):
    """Activates a new virtual environment, which borrows the packages of the one under test."""
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    [packages] = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    for command, module in [("pip", "pip"), ("spotter", "gym_spotter")]:
        (home / "bin" / command).write_text(f'#!/bin/sh\nexec python -m {module} "$@"\n')
        (home / "bin" / command).chmod(0o755)
    monkeypatch.setenv("PATH", str(home / "bin"), prepend=os.pathsep)
    # There is no network, so pip builds with the borrowed setuptools. It reads 0 as "no isolation".
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_NO_BUILD_ISOLATION", "0")
    return home / "bin/python"


@pytest.mark.python
def test_the_packaging_page_leads_to_an_installed_environment(readers_python, monkeypatch):
    Path("project").mkdir()
    monkeypatch.chdir("project")
    interpreters = INTERPRETERS | {"python": [readers_python, "-c"]}
    for language, lead, code, shown in blocks_of("docs/packaging.md"):
        if file := re.search(r" (?:as|to) `(\S+)`:$", lead):
            with Path(file[1]).open("a") as saved:
                saved.write(code)
        else:
            check_prints([*interpreters[language], code], shown)

    # The ids must come from the installed package, and not from its sources.
    monkeypatch.chdir("..")
    shutil.rmtree("project")
    check_prints(["spotter", "doctor"], "sorting-swaps-v0 … sorting-v0")
    check_prints(["spotter", "check", "sorting-swaps-v0"], "PASS")
