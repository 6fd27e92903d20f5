"""Tunes llvm-v0 on suites of programs, and prints what it saves against -Oz.

Usage: tune_suites.py DIRECTORY SECONDS [--sample N]. Each folder of DIRECTORY is a suite of bitcode
files. docs/performance.md gives the method and the results.
"""

import argparse
import logging
import math
import random
import statistics
import sys
import time
from pathlib import Path

import gym_spotter as spotter


def measure(program: Path, seconds: float, marked: spotter.Env) -> list[float]:
    """Returns the shares saved of instructions, of .text and by the mark alone, and the seconds."""
    marked.reset(benchmark=program)
    marked.multistep(["minsize", "default<Oz>"])
    seen = marked.observation
    by_mark = 1 - seen["IrInstructionCount"] / max(seen["IrInstructionCountOz"], 1)
    start = time.monotonic()
    try:
        result = spotter.tune(
            "llvm-v0", benchmark=program, time=seconds, jobs=1, seed=1, progress=False
        )
    except spotter.ServiceError as error:
        # A search that fails saves nothing.
        print(program.stem, error.summary, file=sys.stderr)
        return [0, 0, by_mark, time.monotonic() - start]
    # Bitcode for Apple's targets gives no ELF object to measure.
    text = (
        1 - result.code_size["best"] / result.code_size["baseline"]
        if result.code_size
        else math.nan
    )
    row = [1 - result.best / result.baseline, text, by_mark, time.monotonic() - start]
    print(
        program.stem,
        result.baseline,
        result.steps,
        *(f"{x:.4f}" for x in row),
        ",".join(result.actions),
        file=sys.stderr,
    )
    return row


def print_row(name: str, count: int, row: list[float]) -> None:
    shares = " | ".join(f"{share:.1%}" for share in row[:3])
    print(f"| {name} | {count} | {shares} | {row[3]:.2f} |", flush=True)


def column_means(rows: list[list[float]]) -> list[float]:
    known = [[x for x in column if not math.isnan(x)] for column in zip(*rows, strict=True)]
    return [statistics.mean(column) if column else math.nan for column in known]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("seconds", type=float)
    parser.add_argument("--sample", type=int, help="how many programs to draw from each suite")
    given = parser.parse_args()
    logging.disable(logging.WARNING)

    print(
        "| Suite | Programs | Instructions saved | `.text` saved | By `minsize` alone | Seconds |"
    )
    print("|---" * 6 + "|")
    means, total = [], 0
    with spotter.make("llvm-v0", action_space="safe", reward_space=None) as marked:
        for suite in sorted(given.directory.iterdir()):
            programs = sorted(suite.glob("*.bc"))
            if given.sample:
                programs = random.Random(0).sample(programs, min(given.sample, len(programs)))
            means.append(column_means([measure(each, given.seconds, marked) for each in programs]))
            total += len(programs)
            print_row(suite.name, len(programs), means[-1])
    print_row("Mean of the suites", total, column_means(means))


if __name__ == "__main__":
    main()
