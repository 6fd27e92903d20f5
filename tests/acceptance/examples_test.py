"""The examples of the README and of docs/getting-started.md run as they are printed.

Each `sh` or `python` block runs by itself, in an empty directory. A `text` block shows a part of
what the block before it prints, and in it "…" stands for any text.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", "docs/getting-started.md"]
# These lines install or build Spotter, which CI has done before it runs this suite.
SETUP = re.compile(r"^(sudo apt|pip|tools/bazel) .*\n", re.MULTILINE)
INTERPRETERS = {"sh": ["sh", "-ec"], "python": [sys.executable, "-c"]}


def examples():
    for page in PAGES:
        text = (ROOT / page).read_text()
        blocks = re.findall(r"^```(\w*)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
        for index, (language, code) in enumerate(blocks):
            code = SETUP.sub("", code)
            if language == "text" or not code:
                continue
            shown = "".join(body for kind, body in blocks[index + 1 : index + 2] if kind == "text")
            marks = [pytest.mark.python] if language == "python" else []
            yield pytest.param(language, code, shown, marks=marks, id=f"{page}-{index + 1}")


@pytest.mark.parametrize(("language", "code", "shown"), list(examples()))
def test_the_example_runs_as_printed(language, code, shown, spotter_command, monkeypatch):
    monkeypatch.setenv("PATH", str(spotter_command.parent), prepend=os.pathsep)
    # A timed search would otherwise keep every CPU busy.
    monkeypatch.setenv("SPOTTER_CPUS", "1")
    done = subprocess.run(
        [*INTERPRETERS[language], code], capture_output=True, text=True, timeout=300
    )

    assert done.returncode == 0, done.stderr
    pieces = (re.escape(" ".join(piece.split())) for piece in shown.split("…"))
    assert re.search(".*".join(pieces), " ".join(done.stdout.split())), done.stdout
