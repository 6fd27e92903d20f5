"""Programs that really run, with their arguments and input, for the scripts beside this one.

They need the Debian packages csmith, libcsmith-dev and zlib1g-dev.
"""

import gzip
from pathlib import Path

from gym_spotter import Benchmark

ZLIB = Path("/usr/share/doc/zlib1g-dev/examples")
TEXT = Path("/usr/share/common-licenses/GPL-3").read_bytes()
PACKED = gzip.compress(TEXT, mtime=0)

# Each program's name, arguments and standard input. gznorm.c is left out, because it reads a
# variable that it has not set, and so any pass may rightly break it.
ZLIB_RUNS: list[tuple[str, list[str], bytes]] = [
    ("enough", ["60", "7", "12"], b""),
    ("fitblk", ["4000"], TEXT),
    ("gun", [], PACKED),
    ("minigzip", [], TEXT),
    ("minigzip", ["-d"], PACKED),
    ("zpipe", [], TEXT),
]
BUILT_IN = ["calculator", "crc", "queens", "solve", "sort", "squeeze", "tree"]


def real_programs() -> list[Benchmark]:
    return [
        Benchmark.from_file(ZLIB / f"{name}.c", "-lz", args=args, stdin=stdin)
        for name, args, stdin in ZLIB_RUNS
    ] + [Benchmark(f"benchmark://builtin-v0/{name}") for name in BUILT_IN]
