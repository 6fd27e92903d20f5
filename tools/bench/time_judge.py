"""Judges kernels with examples/kernel_judge, and with a new Python process for each.

Usage: PYTHONPATH=examples/kernel_judge time_judge.py [COUNT [MODULE]]

Both sides first import MODULE, as a judge with a reference in PyTorch would import torch. The
kernels are PTX if there is a GPU, and otherwise C.
"""

import collections
import json
import signal
import subprocess
import sys
import tempfile
import time

import candidates
import judge
import psutil

# The limits start after the imports, as the service's do.
ONE_CANDIDATE = f"""
import json, pathlib, resource, signal, sys, kernels
source, directory, language = sys.argv[1:]
if language == "PTX":
    kernels.open_gpu()
else:
    used = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (used + {judge.MEMORY_LIMIT},) * 2)
signal.setitimer(signal.ITIMER_REAL, {judge.TIMEOUT})
info = kernels.judge(source, 0, language == "PTX", pathlib.Path(directory))
signal.setitimer(signal.ITIMER_REAL, 0)
print(json.dumps(info))
"""


def in_new_process(source: str, module: str, language: str) -> str:
    with tempfile.TemporaryDirectory() as directory:
        program = f"import {module}{ONE_CANDIDATE}"
        command = [sys.executable, "-c", program, source, directory, language]
        ended = subprocess.run(command, capture_output=True)
    if ended.stdout:
        return str(json.loads(ended.stdout)["verdict"])
    return "hangs" if ended.returncode == -signal.SIGALRM else "crashes"


def main(count: str = "1000", module: str = "numpy") -> None:
    counts: collections.Counter[str] = collections.Counter()
    ours: dict[str, float] = collections.defaultdict(float)
    theirs: dict[str, float] = collections.defaultdict(float)
    wrong = 0
    command = [sys.executable, "-c", f"import {module}, judge; judge.Judge.serve(template=True)"]
    # The service's limit includes its imports.
    limit = {} if module == "numpy" else {"memory_limit": judge.MEMORY_LIMIT + (256 << 20)}
    with judge.make(command=command, **limit) as env:
        language = env.observation["language"]
        for source, expected in candidates.generate(int(count), language):
            start = time.perf_counter()
            wrong += judge.verdict(env, source)["verdict"] != expected
            middle = time.perf_counter()
            other = in_new_process(source, module, language)
            ours[expected] += middle - start
            theirs[expected] += time.perf_counter() - middle
            counts[expected] += 1
            # A plain process whose C kernel runs out of memory only crashes.
            only_crashes = (language, expected) == ("C", "exhausts memory")
            assert other == ("crashes" if only_crashes else expected), (other, source)
    left = psutil.Process().children()
    print(f"{wrong} wrong verdicts, and {len(left)} processes left")
    print("| Verdict | Candidates | A new process | The judge | Times as fast |")
    for name, verdicts in [*((each, [each]) for each in counts), ("All", list(counts))]:
        number, old, new = (sum(each[v] for v in verdicts) for each in (counts, theirs, ours))
        times = f"{old / number * 1e3:.0f} ms | {new / number * 1e3:.0f} ms"
        print(f"| {name} | {number} | {times} | {old / new:.1f} |")
    sys.exit(1 if wrong or left else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
