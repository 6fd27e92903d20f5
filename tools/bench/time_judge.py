"""Judges 1,000 kernels with examples/kernel_judge, and with a new Python process for each.

Usage: PYTHONPATH=examples/kernel_judge time_judge.py [COUNT]
"""

import collections
import json
import resource
import subprocess
import sys
import tempfile
import time

import candidates
import judge

ONE_CANDIDATE = """
import json, pathlib, sys, kernels
print(json.dumps(kernels.judge(sys.argv[1], 0, False, pathlib.Path(sys.argv[2]))))
"""


def in_new_process(source: str) -> str:
    with (
        tempfile.TemporaryDirectory() as directory,
        subprocess.Popen(
            [sys.executable, "-c", ONE_CANDIDATE, source, directory], stdout=subprocess.PIPE
        ) as process,
    ):
        resource.prlimit(process.pid, resource.RLIMIT_DATA, (judge.MEMORY_LIMIT,) * 2)
        try:
            output, _ = process.communicate(timeout=judge.TIMEOUT)
        except subprocess.TimeoutExpired:
            process.kill()
            return "hangs"
    return str(json.loads(output)["verdict"]) if output else "crashes"


def main(count: str = "1000") -> None:
    counts: collections.Counter[str] = collections.Counter()
    ours: dict[str, float] = collections.defaultdict(float)
    theirs: dict[str, float] = collections.defaultdict(float)
    with judge.make() as env:
        for source, expected in candidates.generate(int(count)):
            start = time.perf_counter()
            found = judge.verdict(env, source)
            middle = time.perf_counter()
            other = in_new_process(source)
            ours[expected] += middle - start
            theirs[expected] += time.perf_counter() - middle
            counts[expected] += 1
            if found["verdict"] != expected:
                print(f"Wrong verdict: {found}, for {source}")
            if other != expected: print("base", other, expected)
    print("| Verdict | Candidates | A new process | The judge | Times as fast |")
    for name, verdicts in [*((each, [each]) for each in counts), ("All", list(counts))]:
        number, old, new = (sum(each[v] for v in verdicts) for each in (counts, theirs, ours))
        times = f"{old / number * 1e3:.0f} ms | {new / number * 1e3:.0f} ms"
        print(f"| {name} | {number} | {times} | {old / new:.1f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
