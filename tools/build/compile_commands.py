"""Writes compile_commands.json, for clang-tidy and editors. Build first, for generated headers."""

import json
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
GCC_ONLY = ("-fno-canonical-system-headers", "-includetools/build/")


def bazel(*args: str) -> str:
    command = [str(ROOT / "tools/bazel"), *args, "--ui_event_filters=-info", "--noshow_progress"]
    return subprocess.check_output(command, cwd=ROOT, text=True).strip()


def for_clang(arguments: list[str]) -> list[str]:
    """Drops GCC's own flags, and tells Clang where that GCC keeps its headers."""
    compiler, *flags = arguments
    prefix = Path(compiler).parents[1]
    [gcc] = prefix.glob("lib/gcc/*/*")
    return [
        "clang++",
        f"--gcc-install-dir={gcc}",
        f"--sysroot={prefix}/x86_64-conda-linux-gnu/sysroot",
        f"-isystem{gcc}/include/c++",
        f"-isystem{gcc}/include/c++/x86_64-conda-linux-gnu",
        *(flag for flag in flags if not flag.startswith(GCC_ONLY)),
    ]


def sources_of(compiled: str, execution_root: Path) -> list[str]:
    """Our own files in what Bazel compiles. See cc.bzl for those that are combined."""
    if compiled.endswith(".combined.cc"):
        names = (execution_root / compiled).read_text().split('"')[1::2]
    else:
        names = [] if compiled.startswith("bazel-out/") else [compiled]
    return [str(ROOT / name) for name in names]


def main() -> None:
    execution_root = bazel("info", "execution_root")
    graph = json.loads(bazel("aquery", "--output=jsonproto", "mnemonic(CppCompile, //...)"))
    commands = {}
    for action in graph["actions"]:
        arguments = for_clang(action["arguments"])
        position = arguments.index("-c") + 1
        for source in sources_of(arguments[position], Path(execution_root)):
            own = [*arguments[:position], source, *arguments[position + 1 :]]
            commands[source] = {"directory": execution_root, "file": source, "arguments": own}
    (ROOT / "compile_commands.json").write_text(json.dumps(list(commands.values()), indent=1))


if __name__ == "__main__":
    main()
