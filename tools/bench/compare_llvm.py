"""Times llvm-v0 against CompilerGym's, and against the passes alone. `.ci/run step_speed` runs it.

Usage: compare_llvm.py COMPILER_GYM_PYTHON PROGRAM.bc...

The programs must be LLVM 10 bitcode, which both services read. The contestants take turns at each
episode, so that a machine whose speed drifts treats them alike.
"""

import contextlib
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gym_spotter

EPISODE_STEPS = 45
# A larger program gets fewer episodes, within these limits.
INSTRUCTIONS_IN_ALL_EPISODES = 400_000
FEWEST_EPISODES, MOST_EPISODES = 8, 100
COLUMNS = [
    "CompilerGym's step, ms",
    "Spotter's",
    "Times as fast",
    "The pass alone, ms",
    "Spotter's step over that",
    "CompilerGym's fork and step, ms",
    "Spotter's",
    "Times as fast",
]


def prepare_home(home: str) -> None:
    """Stands in for what CompilerGym's client would have downloaded."""
    site = Path(home, ".local/share/compiler_gym/llvm-v0")
    (site / "bin").mkdir(parents=True)
    (site / ".unpacked").touch()
    for name in ["clang", "llvm-size"]:
        (site / "bin" / name).symlink_to(shutil.which(name) or name)


@contextlib.contextmanager
def contestant(python: str, *arguments: str) -> Iterator[Callable[..., Any]]:
    """Starts time_llvm.py, and yields a function that calls one of its methods."""
    command = [python, "-W", "ignore", str(Path(__file__).with_name("time_llvm.py")), *arguments]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as child:

        def call(*request: object) -> Any:
            assert child.stdin and child.stdout
            print(json.dumps(request), file=child.stdin, flush=True)
            return json.loads(child.stdout.readline())

        yield call


def describe(program: str, their_flags: list[str]) -> tuple[int, str, dict[str, str]]:
    """Returns the program's size, our libLLVM, and the pipeline of each flag that both run."""
    with gym_spotter.make("llvm-v0", benchmark=program) as env:
        env.reset()
        pipelines = {}
        for flag in their_flags:
            with contextlib.suppress(gym_spotter.ServiceError), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                index = env.action_space[flag]
                if not env.action_space.names[index].startswith("no-op<"):
                    pipelines[flag] = env.send_param("spotter.pipeline", index)
        library = re.findall(r"/.*libLLVM.*", Path(f"/proc/{env.pid}/maps").read_text())[0]
        size = int(env.observation["IrInstructionCount"])
    return size, library, pipelines


def compare(program: str, old_python: str) -> tuple[int, list[float]]:
    """Returns the program's size, and a value for each of COLUMNS."""
    ms: defaultdict[str, float] = defaultdict(float)
    with contextlib.ExitStack() as stack:
        theirs = stack.enter_context(contestant(old_python, "compiler_gym", program))
        size, library, pipelines = describe(program, theirs("flags"))
        ours = stack.enter_context(contestant(sys.executable, "spotter", program))
        alone = stack.enter_context(contestant(sys.executable, "passes", program, library))

        flags, draw = list(pipelines), random.Random(0)
        episodes = min(max(INSTRUCTIONS_IN_ALL_EPISODES // size, FEWEST_EPISODES), MOST_EPISODES)
        timed = []
        # The first episode is not counted, because it pays for loading code.
        for _ in range(1 + episodes):
            chosen = draw.choices(flags, k=EPISODE_STEPS)
            if their_seconds := theirs("time_episode", chosen):
                passes = [pipelines[flag] for flag in chosen]
                timed.append(
                    [their_seconds, ours("time_episode", chosen), alone("time_episode", passes)]
                )
        for name, seconds in zip(
            ["theirs", "ours", "alone"], zip(*timed[1:], strict=True), strict=True
        ):
            ms[name] = 1000 * statistics.mean(seconds) / EPISODE_STEPS

        rounds = 3 if size < 10_000 else 1
        for client in (theirs, ours):
            client("reset", None, "IrInstructionCount")
        for _ in range(rounds):
            ms["their fork"] += 1000 * theirs("time_greedy_round", flags) / (rounds * len(flags))
            ms["our fork"] += 1000 * ours("time_greedy_round", flags) / (rounds * len(flags))
    return size, [
        *(ms["theirs"], ms["ours"], ms["theirs"] / ms["ours"]),
        *(ms["alone"], ms["ours"] / ms["alone"]),
        *(ms["their fork"], ms["our fork"], ms["their fork"] / ms["our fork"]),
    ]


def main() -> None:
    old_python, *programs = sys.argv[1:]
    print("| Program | Instructions |", " | ".join(COLUMNS), "|\n" + "|---" * 10 + "|")
    rows = []
    with tempfile.TemporaryDirectory() as home:
        prepare_home(home)
        os.environ["HOME"] = home
        for program in programs:
            size, row = compare(program, old_python)
            rows.append(row)
            cells = " | ".join(f"{cell:.3g}" for cell in row)
            print(f"| {Path(program).stem} | {size:,} | {cells} |", flush=True)
    step, search = (statistics.geometric_mean(row[column] for row in rows) for column in (2, 7))
    print(f"| Geometric mean | | | | {step:.3g} | | | | | {search:.3g} |")


if __name__ == "__main__":
    main()
