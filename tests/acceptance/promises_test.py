"""The six promises of docs/architecture.md, as a program in C++ and one in Python see them.

Each program uses every built-in environment, and the example service in its own language, both as
it is and forked from a template.
"""

import contextlib
import functools
import json
import os
import select
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest

HOSTS = Path(__file__).with_name("hosts")
PYTHON_SERVICE = Path(__file__).parents[2] / "examples/counter_service.py"
SECONDS = 120


class Episode(NamedTuple):
    observation: str
    actions: list[str]
    may_use_gpu: bool


# By the first word of an id. "own" is the user's service. Every action changes the observation.
EPISODES = {
    "loop_tool": Episode("loop_tree", ["toggle_thread", "toggle_thread", "toggle_thread"], True),
    "gcc": Episode("obj_hash", ["-O1", "-Os", "-O3"], False),
    "llvm": Episode("IrSha1", ["mem2reg", "instcombine", "simplifycfg"], False),
    "own": Episode("distance", ["add", "double", "double"], True),
    "template": Episode("distance", ["add", "double", "double"], True),
}

# What cuInit does in each driver, and what the reason for the fallback must then mention.
DRIVERS = {
    "absent": (None, "driver"),
    "without_device": ("return 100;", "GPU"),
    "broken": ("__builtin_abort();", "SIGABRT"),
}


@functools.cache
def built_in_ids(spotter_command):
    return json.loads(subprocess.check_output([spotter_command, "doctor", "--json"]))[
        "environments"
    ]


def pytest_generate_tests(metafunc):
    """A test's `target` is each built-in id in turn, and then "own" and "template"."""
    if "target" in metafunc.fixturenames:
        ids = built_in_ids(metafunc.config.option.spotter)
        metafunc.parametrize("target", [*ids, "own", "template"])


class Host:
    """One running host.cc or host.py."""

    def __init__(self, process, episode, stderr):
        self.process = process
        self.episode = episode
        self.stderr = stderr
        self.service = None

    def ask(self, request):
        print(request, file=self.process.stdin, flush=True)
        assert select.select([self.process.stdout], [], [], SECONDS)[0], f"{request} hangs"
        reply = self.process.stdout.readline()
        assert reply, self.stderr.read_text()
        return json.loads(reply)

    def make(self):
        made = self.ask("make")
        assert "error" not in made, made
        self.service = psutil.Process(made["pid"])
        return made["placement"]

    def step(self, action):
        result = self.ask(f"step {action}")
        assert "error" not in result, result
        assert not result["done"]
        return result

    def kill_service(self, signal_number):
        self.service.send_signal(signal_number)
        self.service.wait(SECONDS)

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)


@pytest.fixture(
    params=[
        pytest.param("cc", marks=pytest.mark.prefix),
        pytest.param("python", marks=pytest.mark.python),
    ]
)
def commands(request, tmp_path):
    """The command lines of the host and of the user's service, in one language."""
    parameters = request.node.callspec.params
    as_template = parameters.get("target") == "template"
    if request.param == "python":
        service = tmp_path / "counter.py"
        service.write_text(
            PYTHON_SERVICE.read_text().replace("serve()", f"serve(template={as_template})")
        )
        assert "template=" in service.read_text()
        return [sys.executable, HOSTS / "host.py"], [sys.executable, service]
    host = request.getfixturevalue("build_cc")(HOSTS / "host.cc", "spotter")
    build_example = request.getfixturevalue("build_example")
    edits = [("(argc, argv)", "(argc, argv, {.as_template = true})")] if as_template else []
    return [host], [build_example("counter_service", "spotter_service", *edits)]


@pytest.fixture
def start_host(commands, tmp_path):
    host, own_service = commands

    def start(target, device="auto", recovery="on", benchmark="", **options):
        episode = EPISODES[target.split("-")[0]]
        command = [*host, device, recovery, episode.observation, benchmark]
        command += own_service if target in ("own", "template") else [target]
        stderr = tmp_path / "stderr.txt"
        options |= {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with stderr.open("a") as file:
            process = running.enter_context(subprocess.Popen(command, stderr=file, **options))
        running.callback(process.kill)
        return Host(process, episode, stderr)

    with contextlib.ExitStack() as running:
        yield start


@pytest.fixture
def install_driver(tmp_path, monkeypatch):
    def install(name):
        body, _ = DRIVERS[name]
        if body is None:
            # The real driver of a machine that has one then finds no GPU.
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
            return
        Path("driver.c").write_text(f"int cuInit(unsigned flags) {{ {body} }}\n")
        subprocess.check_call(["gcc", "-shared", "-fPIC", "driver.c", "-o", "libcuda.so.1"])
        monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))

    return install


@pytest.mark.parametrize("driver", DRIVERS)
def test_make_works_with_any_driver_and_says_if_it_fell_back(
    start_host, install_driver, target, driver
):
    install_driver(driver)
    host = start_host(target)
    placement = host.make()
    host.step(host.episode.actions[0])

    assert placement["device"] == "CPU"
    if host.episode.may_use_gpu:
        assert DRIVERS[driver][1] in placement["fallback_reason"]
        assert placement["fallback_reason"] in host.stderr.read_text()
    else:
        assert not placement.get("fallback_reason")
        assert host.stderr.read_text() == ""


def test_a_user_who_asks_for_cuda_never_gets_the_cpu(start_host, install_driver, target):
    install_driver("without_device")
    host = start_host(target, device="cuda")
    error = host.ask("make")["error"]

    assert error["cause"] == ("CUDA_UNAVAILABLE" if host.episode.may_use_gpu else "USAGE")
    assert "CUDA" in error["summary"]
    assert host.descendants() == []


def test_a_failure_is_an_error_that_says_what_happened(start_host, spotter_json, target):
    host = start_host(target, recovery="off")
    host.make()
    first, second, _ = host.episode.actions
    assert host.ask("step no-such-action")["error"]["cause"] == "USAGE"
    host.step(first)
    host.kill_service(signal.SIGSEGV)
    error = host.ask(f"step {second}")["error"]

    assert (error["cause"], error["signal"]) == ("CRASHED", "SIGSEGV")
    assert "SIGSEGV" in error["summary"]
    stored = spotter_json("explain", error["report"])["report"]
    assert stored["error"]["summary"] == error["summary"]


def test_a_crash_comes_with_a_stack(start_host, target):
    host = start_host(target, recovery="off")
    host.make()
    first, second, _ = host.episode.actions
    host.step(first)
    host.kill_service(signal.SIGSEGV)
    error = host.ask(f"step {second}")["error"]

    # Every service waits for calls in this function of the runtime.
    assert "ServiceMain" in error.get("stack", ""), error


def test_a_crash_costs_no_finished_work(start_host, target):
    undisturbed = start_host(target)
    undisturbed.make()
    *before, last = undisturbed.episode.actions
    expected = [undisturbed.step(action) for action in [*before, last]]

    host = start_host(target)
    host.make()
    found = [host.step(action) for action in before]
    host.kill_service(signal.SIGKILL)
    found.append(host.step(last))

    assert [step["verified"] for step in found] == [False, False, True]
    # The reward of loop_tool-v0 is a timing.
    for key in ["observation"] if target == "loop_tool-v0" else ["observation", "reward"]:
        assert [step[key] for step in found] == [step[key] for step in expected]


@pytest.mark.parametrize("compiler", ["gcc-v0", "llvm-v0"])
def test_a_replay_that_compiles_to_other_code_is_an_error(start_host, compiler, tmp_path):
    Path("scale.c").write_text('#include "factor.h"\nint scale(int x) { return x * FACTOR; }\n')
    Path("factor.h").write_text("#define FACTOR 3\n")
    host = start_host(compiler, benchmark=tmp_path / "scale.c")
    host.make()
    first, second, _ = host.episode.actions
    host.step(first)
    Path("factor.h").write_text("#define FACTOR 1000\n")
    host.kill_service(signal.SIGKILL)

    assert host.ask(f"step {second}")["error"]["cause"] == "REPLAY_DIVERGED"


@pytest.mark.python
def test_a_replay_on_an_edited_service_is_an_error():
    import gym_spotter

    script = Path("service.py")
    script.write_text(PYTHON_SERVICE.read_text())
    with gym_spotter.make(command=[sys.executable, str(script)], device="cpu") as env:
        env.reset()
        env.step("add")
        script.write_text(script.read_text().replace("self.value = 1", "self.value = 2"))
        service = psutil.Process(env.pid)
        service.kill()
        service.wait(SECONDS)
        with pytest.raises(gym_spotter.ServiceError) as caught:
            env.step("double")
    assert caught.value.cause == "REPLAY_DIVERGED"


@pytest.mark.parametrize("ending", ["close", "SIGKILL"])
def test_nothing_is_left_behind(start_host, target, ending, tmp_path):
    host = start_host(target)
    host.make()
    host.step(host.episode.actions[0])
    processes = host.descendants()
    assert host.service in processes
    assert list((tmp_path / "tmp").iterdir())

    if ending == "close":
        assert host.ask("close") == {}
        assert host.descendants() == []
    else:
        host.process.kill()
        assert psutil.wait_procs(processes, SECONDS)[1] == []
    assert list((tmp_path / "tmp").iterdir()) == []


def process_wide_state(host):
    proc = Path(f"/proc/{host.process.pid}")
    status = dict(line.split(":", 1) for line in (proc / "status").read_text().splitlines())
    # gVisor shows no masks and no limits, so there the other parts are compared.
    return {
        **{key: status.get(key) for key in ("SigCgt", "SigIgn", "SigBlk", "Threads", "Umask")},
        "variables": host.ask("variables"),
        "limits": [file.read_text() for file in proc.glob("limits")],
        "directory": (proc / "cwd").readlink(),
    }


def test_the_library_is_a_guest_in_its_host(start_host, install_driver, target):
    install_driver("without_device")
    # The kernel throws away the exit statuses of this host's children.
    host = start_host(target, preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    host.ask("variables")  # The reply shows that the host has finished starting.
    before = process_wide_state(host)
    host.make()
    first, second, _ = host.episode.actions
    host.step(first)
    # A Ctrl-C reaches only the processes of the terminal's session.
    assert os.getsid(host.service.pid) != os.getsid(host.process.pid)
    host.kill_service(signal.SIGKILL)
    assert host.step(second)["verified"]

    assert process_wide_state(host) == before
    loaded = [Path(each.path).name for each in psutil.Process(host.process.pid).memory_maps()]
    assert [name for name in loaded if name.startswith(("libcuda", "libgrpc", "libglog"))] == []
