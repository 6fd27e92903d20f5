"""Tests of Spotter as it is installed. They know a command, a Python and a prefix, and no build.

    pytest tests/acceptance -m "not python" --spotter PREFIX/bin/spotter --prefix PREFIX
    VENV/bin/pytest tests/acceptance -m "not prefix and not root" --spotter VENV/bin/spotter

A test without a marker uses only the command, and is part of both runs. Run them in a network
namespace that has only loopback, with the checkout hidden, as .ci/run does.
"""

import ctypes
import functools
import gc
import json
import os
import re
import shlex
import signal
import socket
import subprocess
from pathlib import Path

import psutil
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
PR_SET_CHILD_SUBREAPER = 36

# A job that a shell runs in the background inherits SIGINT as ignored, and Python leaves it so.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--spotter", type=os.path.abspath, help="the installed command")
    parser.addoption("--prefix", type=os.path.abspath, help="the installed C++ library")


def pytest_ignore_collect(collection_path, config):
    # This file imports gym_spotter and Ray at its top, and a run that leaves it out may lack them.
    left_out = re.search("not (python|ray)", config.option.markexpr)
    return True if left_out and collection_path.name == "ray_test.py" else None


def pytest_itemcollected(item):
    if item.get_closest_marker("python") and item.get_closest_marker("prefix"):
        raise pytest.UsageError(f"{item.nodeid} has both markers, so neither run would take it.")


@pytest.fixture(scope="session")
def only_loopback():
    """Guards the tests whose programs ask to listen on every interface."""
    advice = "Run these in a network namespace, as .ci/run does."
    assert [name for _, name in socket.if_nameindex()] == ["lo"], advice


@pytest.fixture(scope="session")
def in_namespaces():
    """The start of a command that runs as PID 1, and may mount file systems of its own."""
    return ["unshare", "--map-root-user", "--mount-proc", "--pid", "--kill-child"]


@pytest.fixture(scope="session")
def spotter_command(pytestconfig):
    assert pytestconfig.option.spotter, "Name the command with --spotter."
    return Path(pytestconfig.option.spotter)


@pytest.fixture(scope="session")
def spotter_json(spotter_command):
    """Runs a subcommand with --json, checks its exit status, and returns its object."""

    def run(subcommand, *arguments, status=0):
        command = [spotter_command, subcommand, "--json", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout)

    return run


@pytest.fixture(scope="session")
def prefix(pytestconfig):
    assert pytestconfig.option.prefix, "Give --prefix, or leave these out with -m 'not prefix'."
    return Path(pytestconfig.option.prefix)


@pytest.fixture(scope="session")
def pkg_config(prefix):
    """Gives the flags to compile and link with a package of the prefix, or of the system."""

    def flags(package):
        text = subprocess.check_output(
            ["pkg-config", "--cflags", "--libs", package],
            env=os.environ | {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")},
            text=True,
        )
        return shlex.split(text)

    return flags


@pytest.fixture(scope="session")
def build_cc(pkg_config, tmp_path_factory):
    """Compiles a source once, as docs/linking.md says to, and returns the program's path."""

    @functools.cache
    def build(source_path, package):
        program = tmp_path_factory.mktemp("cc") / Path(source_path).stem
        subprocess.check_call(
            ["g++", "-std=c++20", "-O0", source_path, *pkg_config(package), "-o", program]
        )
        return program

    return build


@pytest.fixture(scope="session")
def build_example(build_cc, tmp_path_factory):
    """Compiles examples/NAME.cc, with Spotter's headers under the names that an install gives."""
    directory = tmp_path_factory.mktemp("examples")

    def build(name, package, *edits):
        text = (EXAMPLES / f"{name}.cc").read_text()
        for old, new in edits:
            assert old in text
            text = text.replace(old, new)
        source = directory / f"{name}{'_edited' if edits else ''}.cc"
        source.write_text(re.sub(r'#include ".*/(\w+\.h)"', r"#include <spotter/\1>", text))
        return build_cc(source, package)

    return build


@pytest.fixture(autouse=True)
def leaves_nothing(request, tmp_path, monkeypatch):
    """Gives a test its own directories, and fails it if a process or scratch directory is left."""
    scratch = tmp_path / "tmp"
    scratch.mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("SPOTTER_LEASE_SCOPE", str(tmp_path))
    monkeypatch.setenv("SPOTTER_FIND_DISPLAYS", "0")
    if request.node.get_closest_marker("ray"):
        # The cluster outlives each test, so these tests look for their own services' ends.
        yield
        return

    # As a subreaper, pytest inherits every orphan, so no process can escape the count below.
    # PID 1 does so even on a kernel that has no subreapers.
    libc = ctypes.CDLL(None)
    assert libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0 or os.getpid() == 1
    earlier = set(psutil.Process().children(recursive=True))
    yield
    gc.collect()
    started = set(psutil.Process().children(recursive=True)) - earlier
    # The keeper of a host that has just died needs a moment to clean up.
    _, left = psutil.wait_procs(started, timeout=30)
    libc.prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)
    described = [str(process) for process in left]
    for process in left:
        process.kill()
    assert described == []
    assert list(scratch.glob("spotter-*")) == []
