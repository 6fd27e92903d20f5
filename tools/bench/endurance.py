"""Measures how llvm-v0 bears kills and long use. docs/performance.md gives the results.

endurance.py kills COUNT PROGRAM...      kills the service, and exits with 1 if an episode is lost
endurance.py recovery COUNT PROGRAM...   times COUNT recoveries at step 10, and at step 1,000
endurance.py memory STEPS PROGRAM...     prints the memory in use at each tenth of the steps
endurance.py scaling COUNT SOURCE...     compares COUNT copies of a C program with ten times as many
"""

import collections
import contextlib
import logging
import os
import random
import re
import signal
import statistics
import sys
import tempfile
import threading
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import gym_spotter as spotter

EPISODE_STEPS = 1000
MEAN_STEPS_PER_KILL = 50
# Spotter waits longer before each further restart, so the episode then moves to a new service.
KILLS_PER_SERVICE = 4
# Random passes can unroll and inline without end. An episode is ended at this size.
MOST_INSTRUCTIONS = 20_000

draw = random.Random(0)


def start(program: str) -> spotter.Env:
    env = spotter.make(
        "llvm-v0",
        benchmark=program,
        observation_space="Autophase",
        call_timeout=20,
        crash_reports=False,
    )
    env.reset()
    return env


def take_steps(env: spotter.Env, count: int) -> bool:
    """Returns False if the program has grown too large."""
    for _ in range(count):
        if env.step(draw.randrange(env.action_space.n))[0][51] > MOST_INSTRUCTIONS:
            return False
    return True


def kill(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


def kill_and_check(env: spotter.Env) -> None:
    names = draw.choice([[], ["Autophase"], ["Autophase", "IrSha1"]])
    shown = [list(env.observation[name]) for name in names]
    if names:
        kill(env.pid)
    else:
        # The kill lands in one of the next steps. Spotter's own check of the replay is the judge.
        killer = threading.Timer(draw.random() / 500, kill, [env.pid])
        killer.start()
        env.multistep([draw.randrange(env.action_space.n) for _ in range(3)])
        killer.join()
    env.observation["IrInstructionCount"]
    assert [list(env.observation[name]) for name in names] == shown


def count_losses(wanted: int, programs: list[str]) -> int:
    counts: collections.Counter[str] = collections.Counter()
    while counts["kills"] < wanted:
        counts["episodes"] += 1
        env = start(draw.choice(programs))
        try:
            while len(env.actions) < EPISODE_STEPS and take_steps(
                env, draw.randrange(2 * MEAN_STEPS_PER_KILL)
            ):
                counts["kills"] += 1
                kill_and_check(env)
                if env.recoveries >= KILLS_PER_SERVICE:
                    with env as old:
                        env = old.fork(own_process=True)
            counts["steps"] += len(env.actions)
        except spotter.ServiceError as error:
            # A pass that always crashes LLVM fails its own step, and loses no episode.
            counts[error.cause] += 1
            print(error.benchmark, error.summary, flush=True)
        env.close()
    print(dict(counts))
    return counts["REPLAY_DIVERGED"]


def time_recoveries(count: int, programs: list[str]) -> None:
    for program in programs:
        seconds = collections.defaultdict(list)
        for steps in [10, EPISODE_STEPS] * count:
            with start(program) as env, contextlib.suppress(spotter.ServiceError):
                if take_steps(env, steps):
                    kill(env.pid)
                    began = time.perf_counter()
                    env.observation["Autophase"]
                    seconds[steps].append(time.perf_counter() - began)
        print(
            program, {steps: f"{statistics.median(each):.3f} s" for steps, each in seconds.items()}
        )


def resident_mib(pid: int) -> float:
    return int(re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def watch_memory(steps: int, programs: list[str]) -> None:
    """Takes episodes of 100 steps, which go round the programs."""
    with start(programs[0]) as env:
        for episode in range(1, steps // 100 + 1):
            env.reset(benchmark=programs[episode % len(programs)])
            take_steps(env, 100)
            if episode % (steps // 1000) == 0:
                service, host = resident_mib(env.pid), resident_mib(os.getpid())
                print(
                    f"{100 * episode} steps: service {service:.1f} MiB, host {host:.1f} MiB",
                    flush=True,
                )
        print(env.recoveries, "recoveries")


def median_ms(work: Callable[[], object]) -> float:
    return 1000 * statistics.median(timeit.repeat(work, number=1, repeat=21))


def measure_own_costs(files: list[Path]) -> dict[str, float]:
    """The pass that is timed does nothing, so all of the time is Spotter's."""
    with spotter.make("llvm-v0", action_space="pipeline", observation_space="Autophase") as env:
        env.reset()
        idle_mib = resident_mib(env.pid)
        env.reset(benchmark=spotter.Benchmark.from_files(files, "-w"))

        def step_and_fork() -> None:
            env.step("no-op-module")
            env.fork().close()

        costs = {
            "instructions": env.observation["IrInstructionCount"],
            "step, ms": median_ms(lambda: env.step("no-op-module")),
            "reset, ms": median_ms(env.reset),
            "step and fork, ms": median_ms(step_and_fork),
            "memory, MiB": resident_mib(env.pid) - idle_mib,
        }
    return costs


def compare_sizes(copies: int, sources: list[str]) -> None:
    """Each source must define nothing but `main` and static names."""
    for source in sources:
        with tempfile.TemporaryDirectory() as directory:
            files = [Path(directory, f"copy{n}.c") for n in range(10 * copies)]
            for file in files:
                file.write_text(f"#define main {file.stem}\n{Path(source).read_text()}")
            small, large = measure_own_costs(files[:copies]), measure_own_costs(files)
        for name, value in small.items():
            print(f"{name}: {value:.1f} and {large[name]:.1f}, {large[name] / value:.1f} times")


def main() -> None:
    measure, count, programs = sys.argv[1], int(sys.argv[2]), sys.argv[3:]
    logging.disable(logging.WARNING)
    if measure == "kills":
        sys.exit(count_losses(count, programs) > 0)
    measures = {"recovery": time_recoveries, "memory": watch_memory, "scaling": compare_sizes}
    measures[measure](count, programs)


if __name__ == "__main__":
    main()
