"""Every test has a directory of its own, and fails if it leaves a process or scratch files."""

import contextlib
import ctypes
import fcntl
import gc
import os
import select
import shutil
import signal
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import psutil
import pytest

import gym_spotter as spotter

FAKES = Path("tests/fakes").absolute()
# The fake driver needs the C++ library of the compiler that built it.
TOOLCHAIN = Path("../conda/prefix.txt").read_text().strip()
FAKE_GPU = {"LD_LIBRARY_PATH": f"{FAKES}:{TOOLCHAIN}/lib", "FAKE_CUDA": "ready"}
SERVICES = Path(__file__).with_name("services.py")
SECONDS = 120

# A job that a shell runs in the background inherits SIGINT as ignored, and Python leaves it so.
signal.signal(signal.SIGINT, signal.default_int_handler)


class Doubled(spotter.Reward):
    def __init__(self):
        super().__init__("doubled", observation_spaces=["count"])

    def reset(self, benchmark, observation_view):
        self.previous = observation_view["count"]

    def update(self, actions, observations, observation_view):
        gain, self.previous = observations[0] - self.previous, observations[0]
        return 2 * gain


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def children():
    # multiprocessing keeps its helpers until the interpreter exits.
    return {
        child
        for child in psutil.Process().children()
        if child.status() != psutil.STATUS_ZOMBIE
        and "multiprocessing" not in " ".join(child.cmdline())
    }


def await_keeper(directory):
    """That of a host which has just exited holds this lock until it has cleaned up."""
    with contextlib.suppress(FileNotFoundError):
        handle = os.open(directory, os.O_RDONLY)
        thread = threading.Thread(target=fcntl.flock, args=[handle, fcntl.LOCK_EX], daemon=True)
        thread.start()
        thread.join(SECONDS)
        os.close(handle)


@pytest.fixture(autouse=True)
def clean(tmp_path, monkeypatch):
    scratch = tmp_path / "tmp"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("SPOTTER_LEASE_SCOPE", str(tmp_path))
    monkeypatch.setenv("SPOTTER_FIND_DISPLAYS", "0")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    yield
    gc.collect()
    assert children() == set()
    for directory in scratch.glob("spotter-*"):
        await_keeper(directory)
    assert list(scratch.glob("spotter-*")) == []


@pytest.fixture
def fifo(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    return tmp_path / "fifo"


@pytest.fixture
def faulty(fifo):
    """Options for a service whose observation and reward are its count."""
    return {
        "command": [str(FAKES / "faulty_service"), "--digest", f"--fifo={fifo}"],
        "device": "cpu",
        "maximize": "count",
        "observation_space": "count",
    }


@pytest.fixture
def env(faulty):
    with spotter.make(**faulty) as made:
        made.reset()
        yield made


@pytest.fixture
def on_hang(fifo):
    """Calls a function on another thread, once the service has begun its hang action."""
    threads = []

    def start(function):
        def wait_and_call():
            fifo.read_bytes()
            function()

        threads.append(threading.Thread(target=wait_and_call, daemon=True))
        threads[-1].start()

    yield start
    for thread in threads:
        thread.join(SECONDS)


def python_service(name):
    return {"command": [sys.executable, str(SERVICES), name], "device": "cpu"}


def python_template(name, prelude="", **variables):
    # pytest changes its variable during a test, and other variables need another template.
    variables |= {"PRELUDE": prelude, "PYTEST_CURRENT_TEST": None}
    return python_service(name) | {"variables": variables}


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    await_exit(pid)


def run_command(*arguments, **options):
    command = [sys.executable, "-m", "gym_spotter", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=SECONDS, **options)


def run_python(code, *args, **options):
    return subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, args)],
        capture_output=True,
        text=True,
        timeout=SECONDS,
        check=False,
        **options,
    )


def await_exit(pid):
    """For a process that is not our child. conda's Python has no os.pidfd_open."""
    handle = ctypes.CDLL(None).syscall(434, pid, 0)
    if handle >= 0:
        ended = select.select([handle], [], [], SECONDS)[0]
        os.close(handle)
        assert ended, f"{pid} is still running"
