"""Builds winners of `tune` with the stock compiler, and runs them beside their originals.

Usage: check_winners.py COUNT SECONDS. A quarter of the winners are GCC's. Spotter takes no part in
the building or the running, and the programs that read input get other input than they were
tuned with. It exits with 1 if a winner behaves differently.
"""

import collections
import gzip
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from real_programs import BUILT_IN, PACKED, ZLIB, ZLIB_RUNS

import gym_spotter as spotter

FLAGS = ["-I/usr/include/csmith", "-lz", "-lm"]
OTHER_TEXT = (ZLIB / "zlib_how.html").read_bytes()


def write_program(number: int, sources: spotter.Env) -> tuple[list[str], bytes]:
    """Writes a.c, and returns its arguments and input. Every other program is Csmith's."""
    real = number // 2 % (len(ZLIB_RUNS) + len(BUILT_IN))
    if number % 2 == 0 and real < len(ZLIB_RUNS):
        name, args, stdin = ZLIB_RUNS[real]
        Path("a.c").write_bytes((ZLIB / f"{name}.c").read_bytes())
        return args, stdin
    built_in = f"builtin-v0/{BUILT_IN[(real - len(ZLIB_RUNS)) % len(BUILT_IN)]}"
    sources.reset(benchmark=f"generator://csmith-v0/{number}" if number % 2 else built_in)
    Path("a.c").write_text(sources.observation["source"])
    return [], b""


def behaviour(compiler: str, code: str, args: list[str], stdin: bytes) -> object:
    subprocess.run([compiler, "-w", code, *FLAGS, "-o", "program"], check=True)
    try:
        done = subprocess.run(["./program", *args], input=stdin, capture_output=True, timeout=1)
    except subprocess.TimeoutExpired:
        return None
    return done.returncode, done.stdout, done.stderr


def main() -> None:
    wanted, seconds = int(sys.argv[1]), float(sys.argv[2])
    counts: collections.Counter[str] = collections.Counter()
    with (
        tempfile.TemporaryDirectory() as directory,
        spotter.make("gcc-v0", reward_space=None) as sources,
    ):
        os.chdir(directory)
        for number in range(3 * wanted):
            args, stdin = write_program(number, sources)
            other = gzip.compress(OTHER_TEXT) if stdin == PACKED else OTHER_TEXT
            # Some of Csmith's programs never end.
            if (expected := behaviour("gcc", "a.c", args, other)) is None:
                continue
            environment = "gcc-v0" if number // 2 % 4 == 3 else "llvm-v0"
            program = spotter.Benchmark.from_file("a.c", FLAGS, args=args, stdin=stdin)
            try:
                result = spotter.tune(
                    environment,
                    benchmark=program,
                    time=seconds,
                    jobs=1,
                    seed=number,
                    progress=False,
                )
            except spotter.ServiceError as error:
                counts[error.cause] += 1
                continue
            if result.best == result.baseline:
                counts["no gain"] += 1
                continue
            # As a person would paste it.
            subprocess.run(["sh", "-c", result.command], check=True)
            built = "obj.o" if environment == "gcc-v0" else "output.bc"
            same = behaviour(shlex.split(result.command)[0], built, args, other) == expected
            counts.update(
                ["winners", environment, result.validation[:4], "same" if same else "different"]
            )
            counts["searches with a rejection"] += "rejected" in repr(result)
            if not same or "rejected" in repr(result):
                print(number, "same" if same else "DIFFERENT", result, sep="\n", flush=True)
            if counts["winners"] == wanted:
                break
    print(dict(counts))
    sys.exit(counts["different"] > 0)


if __name__ == "__main__":
    main()
