"""Times a crash and the next step, for a service whose imports take two seconds."""

import contextlib
import os
import statistics
import sys
import time
from typing import ClassVar

import gym_spotter as spotter
from gym_spotter.spaces import NamedDiscrete, Scalar

IMPORT_SECONDS, EARLIER_STEPS, CRASHES = 2.0, 10, 5


class Heavy(spotter.Session):
    action_spaces: ClassVar = {"default": NamedDiscrete(["work", "crash"])}
    observation_spaces: ClassVar = {"nothing": Scalar(int)}
    independent_steps = "INDEPENDENT" in os.environ

    def apply(self, action: str) -> None:
        if action == "crash":
            os.abort()

    def observe(self, name: str) -> int:
        return 0


def measure(*modes: str) -> tuple[float, float]:
    """Returns the median seconds of a restart, and of a crash with the step that follows it."""
    command = [sys.executable, __file__, "serve"]
    variables: dict[str, str | None] = dict.fromkeys(modes, "1")
    restarts, crashes = [], []
    with spotter.make(command=command, variables=variables, device="cpu") as env:
        for _ in range(CRASHES):
            env.reset()
            env.multistep(["work"] * EARLIER_STEPS)
            start = time.perf_counter()
            with contextlib.suppress(spotter.ServiceError):
                env.step("crash")
            crashed = time.perf_counter()
            env.step("work")
            restarts.append(time.perf_counter() - crashed)
            crashes.append(time.perf_counter() - start)
    return statistics.median(restarts), statistics.median(crashes)


def main() -> None:
    print("| Service | Restart | Times as fast | Crash and next step | Times as fast |")
    plain = None
    for modes in [(), ("TEMPLATE",), ("TEMPLATE", "INDEPENDENT")]:
        times = measure(*modes)
        plain = plain or times
        cells = [f"{t * 1e3:.0f} ms | {p / t:.0f}" for p, t in zip(plain, times, strict=True)]
        print(f"| {' and '.join(modes).lower() or 'plain'} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    if "serve" in sys.argv:
        sys.argv.remove("serve")
        time.sleep(IMPORT_SECONDS)
        Heavy.serve(template="TEMPLATE" in os.environ)
    main()
