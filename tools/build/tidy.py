"""Usage: tidy.py [--each-file]

Runs clang-tidy on all C++ code, in the combined units that Bazel compiles. A file can borrow an
#include from another in its unit, so --each-file checks instead that each compiles by itself.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from compile_commands import FILE_MARK, ROOT, bazel, sources_in, units

INSTALL_CLANG = [ROOT / "tools/build/conda_env", ROOT / "tools/build/clang-environment.yml"]
TOOLS = Path(subprocess.check_output(INSTALL_CLANG, text=True).strip(), "bin")
CLANG: list[str | Path] = [TOOLS / "clang-22", "--driver-mode=g++"]
# The start of the flag that gives a unit GCC's precompiled headers, which Clang cannot read.
GCC_PCH_FLAG = "-includebazel-out/"


def locate(place: re.Match[str]) -> str:
    """Turns a line of a combined file into a line of the file that it came from."""
    before = "".join(Path(place[1]).read_text().splitlines(keepends=True)[: int(place[2])])
    *_, name, text = FILE_MARK.split(before)
    return f"{name}:{len(text.splitlines()) - 1}"


def enter_own_root(scratch: Path, bazels_root: Path) -> None:
    """Moves to a stand-in for Bazel's execution root, whose links other builds replace."""
    for entry in [bazels_root / "bazel-out", *ROOT.glob("[a-z]*")]:
        if not (scratch / entry.name).exists():
            (scratch / entry.name).symlink_to(entry)
    shutil.copytree(bazels_root / "external/nanobind", scratch / "external/nanobind", symlinks=True)
    (scratch / "external/conda").symlink_to((bazels_root / "external/conda").resolve())
    os.chdir(scratch)


def main(scratch: Path) -> bool:
    bazel("build", "//...")
    directory, flags = units()
    enter_own_root(scratch, directory)
    # CI runs tests beside the linter, and those tests should get the CPU first.
    os.nice(19)
    # Programs that only the acceptance suite builds use the installed names of the headers.
    (scratch / "spotter").mkdir()
    for header in (
        "supervisor/spotter.h",
        "service/runtime/session.h",
        "tasks/tasks.h",
        "c_api/c.h",
    ):
        (scratch / "spotter" / Path(header).name).symlink_to(ROOT / header)
    for folder in ("supervisor", "proto"):
        (scratch / "spotter" / folder).symlink_to(ROOT / folder)
    (scratch / "generated").mkdir()
    (scratch / "generated/spotter").symlink_to(scratch / "bazel-out/k8-opt/bin")
    [of_a_service] = (flags[unit] for unit in flags if unit.endswith("faulty_service.cc"))
    for program in ROOT.glob("tests/acceptance/**/*.cc"):
        flags[str(program)] = [*of_a_service, f"-isystem{scratch}", f"-isystem{scratch}/generated"]

    def with_precompiled_headers(words: list[str]) -> list[str]:
        plain = [word for word in words if not word.startswith(GCC_PCH_FLAG)]
        return (
            plain
            if plain == words or "-fopenmp" in words
            else [*plain, "-include-pch", f"{scratch}/pch"]
        )

    [headers] = Path().glob("bazel-out/k8-opt/bin/tools/build/test_headers.h")
    [of_the_tests] = (flags[unit] for unit in flags if unit.endswith("support.combined.cc"))
    plain = [word for word in of_the_tests if not word.startswith(GCC_PCH_FLAG)]
    subprocess.check_call(
        [
            *CLANG,
            *plain,
            "-fpch-instantiate-templates",
            "-xc++-header",
            headers,
            "-o",
            scratch / "pch",
        ]
    )

    commands: list[list[str | Path]] = []
    for unit in sorted(flags, key=os.path.getsize, reverse=True):
        words = with_precompiled_headers(flags[unit])
        if "--each-file" in sys.argv:
            commands += [
                [*CLANG, "-fsyntax-only", "-w", *words, file] for file in sources_in(Path(unit))
            ]
        else:
            commands.append(
                [
                    TOOLS / "clang-tidy",
                    "--quiet",
                    f"--config-file={ROOT}/.clang-tidy",
                    unit,
                    "--",
                    *words,
                ]
            )

    def passes(command: list[str | Path]) -> bool:
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode != 0:
            print(
                re.sub(r"(\S+\.combined\.cc):(\d+)", locate, done.stdout + done.stderr), flush=True
            )
        return done.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        return all(list(threads.map(passes, commands)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        sys.exit(0 if main(Path(name)) else 1)
