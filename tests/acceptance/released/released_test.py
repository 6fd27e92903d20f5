"""Checks the two promises that each release makes.

1. A program that was written against a release keeps working.
2. What a release has stored opens, whole.

Each directory beside this file belongs to one release, and is named after its commit. It holds that
release's public surface (see record.py), programs written against it, and samples that it stored.
None of those files may change. If a test here fails, correct the product.
"""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import record

HERE = Path(__file__).parent
RELEASES = sorted(surface.parent.name for surface in HERE.glob("*/surface"))


def each(pattern):
    """Repeats a test for each file of any release that matches, which the test gets as `path`."""
    paths = sorted(HERE.glob(f"*/{pattern}"))
    assert paths, f"No release has {pattern}."
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(HERE)))


def run(*command):
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    if ended.returncode != 0:
        pytest.fail(f"{shlex.join(map(str, command))} failed:\n{ended.stdout}{ended.stderr}")
    return ended.stdout


@pytest.fixture
def install_counter(tmp_path, monkeypatch):
    """Puts a service on PATH as `counter`, the name by which programs and samples start it."""
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def install(*command):
        script = tmp_path / "counter"
        script.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
        script.chmod(0o755)

    return install


@pytest.fixture
def address(spotter_command):
    """Starts loop_tool's service by hand, and gives the address on loopback that it prints."""
    program = record.built_in_service(spotter_command, "loop_tool-v0")
    with subprocess.Popen([program, "--port=0"], stdout=subprocess.PIPE, text=True) as service:
        yield service.stdout.readline().removeprefix("Listening on ").strip()
        service.terminate()
    assert service.returncode == 0


# The public surface


def assert_nothing_has_gone(part, facts):
    facts = set(facts)
    gone = [
        f"{release}: {fact}"
        for release in RELEASES
        for fact in (HERE / release / f"surface/{part}.txt").read_text().splitlines()
        if fact not in facts
    ]
    assert RELEASES
    assert not gone, "These were released, and have gone or changed:\n" + "\n".join(gone)


@pytest.mark.prefix
def test_headers_remain(prefix):
    assert_nothing_has_gone("headers", record.headers(prefix))


@pytest.mark.prefix
def test_messages_remain(prefix):
    assert_nothing_has_gone("messages", record.messages(prefix))


def test_flags_remain(spotter_command):
    assert_nothing_has_gone("flags", record.flags(spotter_command))


def test_json_fields_remain(spotter_command):
    assert_nothing_has_gone("json", record.json_fields(spotter_command))


@pytest.mark.python
def test_python_names_remain():
    assert_nothing_has_gone("python", record.python())


@pytest.mark.python
def test_ray_names_remain():
    assert_nothing_has_gone("ray", record.ray())


# Programs. Each checks its own results, and prints "ok" once it has reached its end.


@pytest.mark.prefix
@each("host.cc")
def test_cc_host_and_service_work(path, build_cc, install_counter, address):
    install_counter(build_cc(path.with_name("service.cc"), "spotter_service"))
    assert run(build_cc(path, "spotter"), address) == "ok\n"


@pytest.mark.python
@each("host.py")
def test_python_host_and_service_work(path, install_counter, address):
    install_counter(sys.executable, path.with_name("service.py"))
    assert run(sys.executable, path, address) == "ok\n"


@each("frames.py")
def test_built_in_services_answer_released_frames(path, spotter_command):
    programs = [record.built_in_service(spotter_command, id) for id in ("loop_tool-v0", "gcc-v0")]
    assert run(sys.executable, path, "client", *programs) == "ok\n"


@each("frames.py")
def test_command_drives_a_service_that_speaks_released_frames(path, spotter_command):
    options = ["--json", "--device=cpu", "--actions=add,double", "--maximize=value"]
    service = [sys.executable, path, "serve", "--expect_replayable"]
    result = json.loads(run(spotter_command, "run", *options, "--", *service))
    assert (result["observations"], result["reward"]) == ({"value": 4}, 3)


# Stored formats


def leaves(value, path=""):
    """Yields every value in a JSON document, with its path."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, f"{path}/{key}")
    else:
        yield path, value


@each("samples/report*.json")
def test_crash_report_opens_whole(path, spotter_command):
    opened = json.loads(run(spotter_command, "explain", "--json", path))["report"]
    lost = set(leaves(json.loads(path.read_text()))) - set(leaves(opened))
    assert not lost, f"These fields were lost or changed: {sorted(lost)}"


@each("samples/report.json")
def test_crash_report_replays(path, spotter_command, install_counter):
    install_counter(sys.executable, path.parents[1] / "frames.py", "serve")
    stored = json.loads(path.read_text())["error"]
    replay = json.loads(run(spotter_command, "replay", "--json", "--trust", path))
    assert replay["reproduced"]
    assert replay["actions"] == stored["actions"]
    # The counter exits with its value, to which the benchmark and each parameter and action add.
    assert replay["failure"]["exit_code"] == stored["exit_code"]


@pytest.mark.python
@each("samples.py")
def test_states_and_pickles_open_whole_and_replay(path, install_counter):
    install_counter(sys.executable, path.with_name("service.py"))
    assert run(sys.executable, path, "open") == "ok\n"
