"""Usage: player.py SEED FAULTS

Plays seeded episodes on the real compilers, first undisturbed and then while monkey.py deals its
faults. It must be PID 1 of new user, mount and PID namespaces. It prints one JSON report.
"""

import collections
import contextlib
import gc
import json
import logging
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import psutil

import gym_spotter as spotter

ZLIB = Path("/usr/share/doc/zlib1g-dev/examples")
PROGRAMS = ["builtin-v0/crc", ZLIB / "zpipe.c", ZLIB / "fitblk.c"]
ACTIONS = {
    "llvm-v0": "mem2reg sroa instcombine simplifycfg early-cse dce dse sccp reassociate adce",
    "gcc-v0": "-O0 -O1 -Og -Os -O2 -fno-inline -fno-ivopts",
}
OBSERVATIONS = {
    "llvm-v0": ["IrSha1", "IsBuildable", "validation"],
    "gcc-v0": ["obj_hash", "validation"],
}
STEPS = 4
# The faults that make an error of each cause a true one.
CAUSED_BY = {
    "KILLED": {"kill", "kill keeper"},
    "SYSTEM": {
        "remove directory",
        "remove files",
        "fill disk",
        "take descriptors",
        "take processes",
        "kill keeper",
        "kill compiler",
    },
}


class Plan(NamedTuple):
    environment: str
    benchmark: spotter.Benchmark
    actions: list[str]


class Player:
    def __init__(self, home):
        self.home = home
        self.errors = []
        self.counts = collections.Counter()
        self.in_call = False
        signal.signal(signal.SIGINT, self.interrupt)

    def interrupt(self, *_):
        if self.in_call:
            self.in_call = False
            raise KeyboardInterrupt

    def insist(self, call):
        """Repeats a call until it works. Every fault passes, so that must happen soon."""
        for _ in range(100_000):
            start = time.monotonic()
            try:
                try:
                    self.in_call = True
                    return call()
                finally:
                    self.in_call = False
            except KeyboardInterrupt:
                self.counts["interrupted calls"] += 1
            except spotter.ServiceError as error:
                if error.cause == "REPLAY_DIVERGED":
                    raise
                self.errors.append(
                    (start, time.monotonic(), error.cause, error.retryable, str(error))
                )
        raise AssertionError(self.errors[-1])

    def play(self, plan):
        # Either error means that the monkey has just removed the directory again.
        with contextlib.suppress(FileNotFoundError, FileExistsError):
            self.home.mkdir(exist_ok=True)
            os.chdir(self.home)
        first, *last = OBSERVATIONS[plan.environment]
        env = self.insist(
            lambda: spotter.make(plan.environment, benchmark=plan.benchmark, max_restarts=1000)
        )
        try:
            self.insist(env.reset)
            results = []
            for taken, action in enumerate(plan.actions):
                # An interrupt may come just after the step has been taken.
                self.insist(lambda: len(env.actions) > taken or env.step(action))  # noqa: B023
                results += [self.insist(lambda: env.observation[first]), env.episode_reward]
            results += [self.insist(lambda name=name: env.observation[name]) for name in last]
            self.counts.update(
                {"episodes": 1, "results": len(results), "recoveries": env.recoveries}
            )
            return results
        finally:
            self.insist(env.close)


def make_plans(seed):
    chance = random.Random(seed)
    plans = []
    for program in PROGRAMS:
        benchmark = (
            spotter.Benchmark.from_file(program, "-lz")
            if isinstance(program, Path)
            else spotter.Benchmark(f"benchmark://{program}")
        )
        for name, actions in ACTIONS.items():
            plans.append(Plan(name, benchmark, chance.choices(actions.split(), k=STEPS)))
    return plans


def is_true(error, faults):
    start, end, cause, retryable, _ = error
    # A service that is killed or robbed between two calls is found out by the second.
    during = {each["kind"] for each in faults if each["start"] < end and each["end"] > start - 1}
    return retryable and bool(during & CAUSED_BY.get(cause, set()))


def leftovers():
    # A service whose TMPDIR is full goes to the next directory that has room.
    places = [Path(each).glob("spotter-0-1-*") for each in ("/tmp", "/var/tmp", "/dev/shm")]
    files = [*Path(os.environ["TMPDIR"]).iterdir(), *(path for place in places for path in place)]
    descriptors = [f"descriptor {each.name}" for each in Path("/proc/self/fd").iterdir()]
    return {*map(str, files), *descriptors, *map(str, psutil.Process().children(recursive=True))}


def main(seed, count):
    assert os.getpid() == 1
    for directory in (os.environ["TMPDIR"], "/dev/shm"):
        subprocess.check_call(["mount", "-t", "tmpfs", "-o", "size=16m", "none", directory])
    logging.getLogger("gym_spotter").setLevel(logging.ERROR)
    log = Path("faults.txt").absolute()
    player, plans = Player(Path("current").absolute()), make_plans(seed)
    expected = [player.play(plan) for plan in plans]
    player.counts.clear()
    before = leftovers()

    wrong, diverged = [], []
    with log.open("w") as file:
        command = [sys.executable, Path(__file__).with_name("monkey.py"), str(seed), str(count)]
        monkey = subprocess.Popen(command, stdout=file, cwd="/")
    turn = 0
    while monkey.poll() is None:
        turn = (turn + 1) % len(plans)
        try:
            if (found := player.play(plans[turn])) != expected[turn]:
                wrong.append({"found": found, "expected": expected[turn]})
        except spotter.ServiceError as error:
            diverged.append(error.summary)
    assert monkey.returncode == 0

    gc.collect()
    faults = [json.loads(line) for line in log.read_text().splitlines()]
    report = {
        "faults": collections.Counter(each["kind"] for each in faults if each["dealt"]),
        **player.counts,
        "errors": collections.Counter(error[2] for error in player.errors),
        "untrue errors": sorted({each[4] for each in player.errors if not is_true(each, faults)}),
        "wrong results": wrong,
        "REPLAY_DIVERGED": diverged,
        "left": sorted(leftovers() - before),
    }
    print(json.dumps(report))


main(*map(int, sys.argv[1:]))
