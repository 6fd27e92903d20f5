"""Times gym-spotter against CompilerGym's client, by turns. Run it with `.ci/run client_speed`.

Usage: compare_clients.py COMPILER_GYM_PYTHON IDLE_SERVICE
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

ROUNDS = 3
# The title of each measure that time_client.py reports.
MEASURES = {
    "step": "`env.step`",
    "make": "`make` to the first observation",
    "close": "`close`",
    "vector": "One step, in a vector of 8",
    "llvm step": "Its LLVM service: `env.step`",
    "llvm make": "Its LLVM service: `make` to the first observation",
    "llvm close": "Its LLVM service: `close`",
}


def describe(seconds: list[float]) -> str:
    return "{:.3g} ({:.3g})".format(*np.percentile(seconds, [50, 99]) * 1000)


def main() -> None:
    old_python, idle_service = sys.argv[1:]
    [package] = Path(old_python).parent.parent.glob("lib/python3.10/site-packages/compiler_gym")
    samples: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as home:
        # What CompilerGym's client would have downloaded for its service.
        tools = Path(home, ".local/share/compiler_gym/llvm-v0/bin")
        tools.mkdir(parents=True)
        for name in ["clang", "llvm-size"]:
            (tools / name).symlink_to(shutil.which(name) or name)
        for client, python in [("spotter", sys.executable), ("compiler_gym", old_python)] * ROUNDS:
            timer = Path(__file__).with_name("time_client.py")
            output = subprocess.check_output(
                [python, "-W", "ignore", timer, client, idle_service, package],
                env=os.environ | {"HOME": home},
            )
            for measure, seconds in json.loads(output.splitlines()[-1]).items():
                samples[client, measure] += seconds

    print("| Measure, in ms: median (p99) | gym-spotter | CompilerGym | Times faster |")
    print("|---|---|---|---|")
    for measure, title in MEASURES.items():
        ours, theirs = samples["spotter", measure], samples["compiler_gym", measure]
        ratio = np.median(theirs) / np.median(ours)
        print(f"| {title} | {describe(ours)} | {describe(theirs)} | {ratio:.1f} |")


if __name__ == "__main__":
    main()
