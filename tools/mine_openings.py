"""Mines the pass sequences that `spotter tune` tries first on LLVM, and puts them in its manifest.

    SPOTTER_LLVM=19 python tools/mine_openings.py JOTAI clang-19

JOTAI is the unpacked archive of CompilerGym's dataset jotaibench-v0. Csmith must be installed too.
The script tunes each training program, and tries every prefix of every winner on the others. It
keeps the prefixes that add the most to those before them, for their time, and adds a few sequences
that use no whole pipeline. It never sees the programs that results are quoted on.
"""

import argparse
import contextlib
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import gym_spotter as spotter

MANIFEST = Path(__file__).parents[1] / "supervisor/env/manifests/llvm.jsonc"
# The ways in which people make unoptimised IR. Only the first marks functions for size.
FRONT_ENDS = [
    ["-Oz", "-Xclang", "-disable-llvm-passes"],
    ["-O2", "-Xclang", "-disable-llvm-passes"],
    ["-O2", "-Xclang", "-disable-llvm-passes"],
    ["-O0", "-Xclang", "-disable-O0-optnone"],
]
# One function of jotaibench is too small to need many passes, so several make a program.
FUNCTIONS_PER_PROGRAM = 14
LONGEST_FUNCTIONS = 800
CSMITH = [
    "csmith",
    "--max-funcs",
    "3",
    "--max-block-depth",
    "3",
    "--max-expr-complexity",
    "4",
    "--no-safe-math",
    "--no-checksum",
    "--nomain",
    "--no-volatiles",
]
INSTRUCTIONS = range(200, 3000)
# Each greedy sequence is built on one group of the programs.
GREEDY_SEQUENCES, GREEDY_GROUPS = 4, 8
MOST_GREEDY_PASSES = 24


def read_functions(jotai: Path) -> list[str]:
    """Returns the longest functions, without the test harness that every file repeats."""
    texts = [
        re.split(r"// -{20,} //", path.read_text("latin-1"))[1]
        for path in sorted(jotai.rglob("*.c"))
    ]
    return sorted(texts, key=lambda text: text.partition("__attribute__((used))")[2].count(";"))[
        -LONGEST_FUNCTIONS:
    ]


def make_program(
    functions: list[str], clang: str, directory: Path, draw: random.Random
) -> spotter.Benchmark:
    if draw.random() < 0.25:
        seed = str(draw.randrange(1 << 30))
        text = subprocess.check_output([*CSMITH, "--seed", seed], cwd=directory, text=True)
        # With no main(), static functions and variables would simply be deleted.
        texts = [re.sub(r"(?m)^static ", "", text)]
    else:
        texts = draw.sample(functions, FUNCTIONS_PER_PROGRAM)
    command = [
        clang,
        "-w",
        "-std=gnu89",
        "-fcommon",
        "-I/usr/include/csmith",
        *draw.choice(FRONT_ENDS),
    ]
    paths = [directory / f"{number}.bc" for number in range(len(texts))]
    for text, path in zip(texts, paths, strict=True):
        subprocess.run(
            [*command, "-emit-llvm", "-c", "-xc", "-", "-o", path],
            input=text.encode(),
            check=True,
            capture_output=True,
        )
    return spotter.Benchmark.from_files(paths)


@dataclass
class Candidate:
    """The first actions of a winner, and how they did on the training programs."""

    actions: list[str]
    seconds: float = 0
    # The share of -Oz's instructions that they saved on each program. A loss counts as none.
    savings: list[float] = field(default_factory=list)


def try_prefixes(
    env: spotter.Env, actions: list[str], programs: list[spotter.Benchmark], own: int
) -> list[Candidate]:
    """`own` is the program that the actions were tuned on, which would flatter them."""
    prefixes = [
        Candidate(actions[: n + 1], savings=[0] * len(programs)) for n in range(len(actions))
    ]
    for number, program in enumerate(programs):
        if number == own:
            continue
        with contextlib.suppress(spotter.ServiceError):
            env.reset(benchmark=program)
            baseline = env.observation["IrInstructionCountOz"]
            start = time.perf_counter()
            for prefix in prefixes:
                count = env.step(prefix.actions[-1])[0]
                prefix.seconds += time.perf_counter() - start
                prefix.savings[number] = max(1 - count / baseline, 0)
    return prefixes


def choose(candidates: list[Candidate], count: int, toll: float) -> list[Candidate]:
    """Each choice adds the most to the programs' best savings, for its seconds plus `toll`."""
    chosen: list[Candidate] = []
    best = [0.0] * len(candidates[0].savings)
    for _ in range(count):
        worth = [
            (sum(map(max, best, each.savings)) - sum(best)) / (each.seconds + toll)
            for each in candidates
        ]
        chosen.append(candidates[worth.index(max(worth))])
        best = list(map(max, best, chosen[-1].savings))
        print(f"{len(chosen)} sequences save {statistics.mean(best):.1%}", file=sys.stderr)
    return chosen


def build_greedily(env: spotter.Env, programs: list[spotter.Benchmark]) -> list[str]:
    """Builds a sequence of single passes, by adding whichever pass shrinks the programs the most.

    No whole pipeline is allowed. Those inline and canonicalise, which on some programs adds more
    instructions than later passes can remove.
    """
    passes = [
        name for name in env.action_space.names if not re.match(r"default<|no-op<|.*<Oz>", name)
    ]
    sequence: list[str] = []
    with contextlib.ExitStack() as stack:
        forks = []
        for program in programs:
            env.reset(benchmark=program)
            forks.append(stack.enter_context(env.fork()))

        def size_after(name: str) -> float:
            shares = 0.0
            for fork in forks:
                with fork.fork() as trial:
                    shares += trial.step(name)[0] / fork.observation["IrInstructionCount"]
            return shares

        for _ in range(MOST_GREEDY_PASSES):
            size, name = min((size_after(name), name) for name in passes)
            if size >= len(forks):
                break
            sequence.append(name)
            for fork in forks:
                fork.step(name)
    return sequence


def draw_programs(env: spotter.Env, jotai: Path, clang: str, count: int) -> list[spotter.Benchmark]:
    draw, functions = random.Random(0), read_functions(jotai)
    programs = []
    with tempfile.TemporaryDirectory() as directory:
        for _ in range(10 * count):
            # Some draws do not compile or link, or are too small or large.
            with contextlib.suppress(subprocess.CalledProcessError, spotter.ServiceError):
                program = make_program(functions, clang, Path(directory), draw)
                env.reset(benchmark=program)
                if env.observation["IrInstructionCountOz"] in INSTRUCTIONS:
                    programs.append(program)
            if len(programs) == count:
                break
    return programs


def write_openings(openings: list[list[str]]) -> None:
    """Replaces the list as text, which keeps the manifest's comments."""
    before, start, rest = MANIFEST.read_text().partition('"openings": [\n')
    lines = ",\n".join(f"      {json.dumps(','.join(actions))}" for actions in openings)
    MANIFEST.write_text(before + start + lines + rest[rest.index("\n    ]") :])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jotai", type=Path)
    parser.add_argument("clang")
    parser.add_argument("--programs", type=int, default=40)
    parser.add_argument("--seconds", type=float, default=3, help="for tuning each program")
    parser.add_argument("--openings", type=int, default=16)
    given = parser.parse_args()

    with spotter.make(
        "llvm-v0",
        action_space="safe",
        observation_space="IrInstructionCount",
        reward_space=None,
        call_timeout=10,
    ) as env:
        programs = draw_programs(env, given.jotai, given.clang, given.programs)
        plain = [build_greedily(env, programs[n::GREEDY_GROUPS]) for n in range(GREEDY_SEQUENCES)]
        winners = [
            spotter.tune(
                "llvm-v0", benchmark=program, time=given.seconds, jobs=1, seed=0, progress=False
            ).actions
            for program in programs
        ]
        candidates = [
            prefix
            for own, actions in enumerate(winners)
            for prefix in try_prefixes(env, actions, programs, own)
        ]
        # The toll keeps a sequence that does almost nothing from winning by its speed.
        [toll] = try_prefixes(env, ["default<Oz>"], programs, own=-1)
    chosen = [opening.actions for opening in choose(candidates, given.openings, toll.seconds)]
    write_openings(chosen + plain)


if __name__ == "__main__":
    main()
