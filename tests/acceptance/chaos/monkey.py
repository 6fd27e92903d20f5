"""Usage: monkey.py SEED FAULTS

Harms the host, which is PID 1, and its descendants. It refuses to run outside a PID namespace of
the test's own. It prints a line of JSON for each fault: its kind, its start and its end.
"""

import contextlib
import json
import os
import random
import resource
import shutil
import signal
import sys
import time
from pathlib import Path

import psutil

HOST = psutil.Process(1)
SERVICES = ("llvm-service", "gcc-service")
COMPILERS = ("cc1", "as", "ld", "gcc", "clang")


def pause():
    # Faults must come at moments that no event marks, so the clock paces them.
    time.sleep(random.uniform(0.005, 0.12))


def pick(*names):
    """Raises IndexError if there is no such process now."""
    running = [each for each in HOST.children(recursive=True) if each.status() != "zombie"]
    return random.choice([each for each in running if each.name() in names])


def working_directory():
    [flag] = (word for word in pick(*SERVICES).cmdline() if word.startswith("--working_dir="))
    return Path(flag.partition("=")[2])


def starve():
    service = pick(*SERVICES)
    service.suspend()
    pause()
    with contextlib.suppress(psutil.NoSuchProcess):
        service.resume()


def remove_files():
    """Does what a cleaner of old files does: it takes the oldest first, and leaves directories."""
    files = [each for each in working_directory().rglob("*") if each.is_file()]
    for file in sorted(files, key=lambda each: (each.stat().st_mtime_ns, each.name)):
        file.unlink(missing_ok=True)


def fill(directory):
    filler = Path(directory, "filler")
    with contextlib.suppress(OSError), filler.open("wb") as file:
        disk = os.statvfs(directory)
        os.posix_fallocate(file.fileno(), 0, disk.f_bavail * disk.f_frsize)
    pause()
    filler.unlink(missing_ok=True)


def limit(process, what, count):
    """Lowers a limit for a while. Then restores it, also where it has been inherited meanwhile."""
    usual = resource.getrlimit(what)
    process.rlimit(what, (count, usual[1]))
    pause()
    for _ in range(2):
        for each in [HOST, *HOST.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                each.rlimit(what, usual)


def take_descriptors():
    process = random.choice([lambda: HOST, lambda: pick(*SERVICES)])()
    limit(process, resource.RLIMIT_NOFILE, process.num_fds() + random.randrange(8))


def take_processes():
    limit(random.choice([lambda: HOST, lambda: pick(*SERVICES)])(), resource.RLIMIT_NPROC, 1)


FAULTS = {
    "kill": lambda: pick(*SERVICES).kill(),
    "kill keeper": lambda: pick("spotter-keeper").kill(),
    "kill compiler": lambda: pick(*COMPILERS).kill(),
    "starve": starve,
    "remove directory": lambda: shutil.rmtree(working_directory(), ignore_errors=True),
    "remove files": remove_files,
    "delete current directory": lambda: Path(HOST.cwd()).rmdir(),
    "fill disk": lambda: fill(os.environ["TMPDIR"]),
    "fill shared memory": lambda: fill("/dev/shm"),
    "take descriptors": take_descriptors,
    "take processes": take_processes,
    "interrupt": lambda: HOST.send_signal(signal.SIGINT),
}


def main(seed, count):
    assert os.getppid() == 1
    assert Path(HOST.cmdline()[1]).name == "player.py"
    random.seed(seed)
    # The kinds are dealt as from a pack of cards, so that even a short run meets each.
    pack = []
    while count > 0:
        pause()
        pack = pack or random.sample(list(FAULTS), len(FAULTS))
        kind, start = pack.pop(), time.monotonic()
        try:
            FAULTS[kind]()
        except (IndexError, ValueError, OSError, psutil.Error):
            # There was no victim, or it ended first. A fault that was half dealt is still logged.
            pack.insert(0, kind)
            dealt = False
        else:
            dealt = True
        count -= dealt
        fault = {"kind": kind, "start": start, "end": time.monotonic(), "dealt": dealt}
        print(json.dumps(fault), flush=True)


main(*map(int, sys.argv[1:]))
