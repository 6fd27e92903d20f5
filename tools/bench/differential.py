"""Looks for actions that break programs. docs/performance.md gives the method and the results.

It plays random episodes on programs that really run, validates each, and shrinks every failure to
the actions that it needs. It exits with 1 if any episode failed.
"""

import argparse
import collections
import logging
import random
import sys
import time

from real_programs import real_programs

import gym_spotter as spotter


def verdict_after(env: spotter.Env, actions: list[str]) -> str:
    """An episode that the compiler refuses or crashes on gives no program, and so no wrong one."""
    try:
        env.reset()
        env.multistep(actions)
        # Validation would count a compiler's crash as a failure, so the code is generated first.
        env.observation["code_size"]
        return str(env.observation["validation"])
    except spotter.ServiceError as error:
        return f"ERROR: {error.summary}"


def shrink(env: spotter.Env, actions: list[str]) -> list[str]:
    length = len(actions) // 2
    while length:
        start = 0
        while start < len(actions):
            shorter = actions[:start] + actions[start + length :]
            if verdict_after(env, shorter).startswith("FAIL"):
                actions = shorter
            else:
                start += length
        length //= 2
    return actions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environment", choices=["llvm-v0", "gcc-v0"])
    parser.add_argument("--action-space", default="tested")
    parser.add_argument("--steps", type=int, default=150, help="in each episode")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    logging.disable(logging.WARNING)

    draw, real = random.Random(given.seed), real_programs()
    results: collections.Counter[str] = collections.Counter()
    end = time.monotonic() + given.seconds
    with spotter.make(
        given.environment,
        action_space=given.action_space,
        reward_space=None,
        call_timeout=30,
        crash_reports=False,
    ) as env:
        names = env.action_space.names
        while time.monotonic() < end:
            csmith = f"generator://csmith-v0/{draw.randrange(1_000_000)}"
            env.reset(benchmark=draw.choice(real) if draw.random() < 0.7 else csmith)
            if not verdict_after(env, []).startswith("PASS"):
                continue
            for _ in range(8):
                actions = draw.choices(names, k=given.steps)
                if given.environment == "gcc-v0":
                    # Without a level, GCC ignores most flags.
                    actions.append(draw.choice(["-O1", "-O2", "-O3", "-Os"]))
                verdict = verdict_after(env, actions)
                results[verdict.partition(":")[0]] += 1
                if verdict.startswith("FAIL"):
                    actions = shrink(env, actions)
                    print(env.benchmark, ",".join(actions), verdict[:150], sep="\n  ", flush=True)
    print(dict(results))
    sys.exit(results["FAIL"] > 0)


if __name__ == "__main__":
    main()
