"""The three programs that docs/linking.md builds, for the tests of each build system."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]


def blocks(page: str, language: str) -> list[str]:
    """Returns the code blocks of one language in a page of the docs."""
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def write_sources(directory: Path) -> None:
    (directory / "app.cc").write_text(blocks("library.md", "cpp")[0])
    (directory / "app.c").write_text(blocks("c.md", "c")[0])
    service = (ROOT / "examples/counter_service.cc").read_text()
    service = service.replace('"service/runtime/session.h"', "<spotter/session.h>")
    (directory / "service.cc").write_text(service)


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True, timeout=120)


def check_c_app(directory: Path) -> None:
    assert re.fullmatch(
        r"[1-9]\d* instructions fewer, [1-9]\d* left\n", output_of(directory / "c_app")
    )


def check_programs(directory: Path, spotter: Path) -> None:
    check_c_app(directory)
    assert re.fullmatch(r"[1-9]\d* instructions fewer\n", output_of(directory / "app"))
    flags = ["--actions=add,double", "--observe=distance"]
    assert re.search(
        r"distance +96", output_of(spotter, "run", *flags, "--", directory / "service")
    )
