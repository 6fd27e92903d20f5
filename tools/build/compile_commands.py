"""Writes compile_commands.json, for editors. Build first, for the generated headers."""

import json
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# cc.bzl puts this line before each file that it combines.
FILE_MARK = re.compile(r'^#line 1 "(.*)"$', re.MULTILINE)


def bazel(*args: str) -> str:
    command = [str(ROOT / "tools/bazel"), *args, "--ui_event_filters=-info", "--noshow_progress"]
    return subprocess.check_output(command, cwd=ROOT, text=True).strip()


def for_clang(arguments: list[str]) -> list[str]:
    """Keeps the flags that affect parsing, and tells Clang where that GCC keeps its headers."""
    prefix = Path(arguments[0]).parents[1]
    [gcc] = prefix.glob("lib/gcc/*/*")
    flags = re.findall(
        r"\0(-(?:iquote|isystem)\0[^\0]+|-(?:[DIUW]|include|std=|fopenmp|fPIC)[^\0]*)",
        "\0".join(arguments),
    )
    return [
        f"--gcc-install-dir={gcc}",
        f"--sysroot={prefix}/x86_64-conda-linux-gnu/sysroot",
        f"-isystem{gcc}/include/c++",
        f"-isystem{gcc}/include/c++/x86_64-conda-linux-gnu",
        *(flag.replace("\0", "") for flag in flags),
    ]


def units() -> tuple[Path, dict[str, list[str]]]:
    """Returns the directory that Bazel compiles in, and Clang's flags for each of its files."""
    query = 'mnemonic(CppCompile, filter("(?<!_alone)$", //...))'
    actions = json.loads(bazel("aquery", "--output=jsonproto", query))["actions"]
    commands = [action["arguments"] for action in actions]
    flags = {each[each.index("-c") + 1]: for_clang(each) for each in commands}
    return Path(bazel("info", "execution_root")), {
        unit: flags[unit] for unit in flags if ".pb." not in unit
    }


def sources_in(unit: Path) -> list[Path]:
    return [ROOT / name for name in FILE_MARK.findall(unit.read_text())] or [unit.resolve()]


if __name__ == "__main__":
    directory, flags = units()
    entries = [
        {"directory": directory, "file": file, "arguments": ["clang++", *flags[unit], file]}
        for unit in flags
        for file in sources_in(directory / unit)
    ]
    (ROOT / "compile_commands.json").write_text(json.dumps(entries, indent=1, default=str))
