"""With independent steps, a step that goes wrong is blamed, runs once, and spoils no later one."""

import contextlib

import psutil
import pytest
from conftest import python_service, python_template

import gym_spotter as spotter

SLEEPER = "import subprocess; subprocess.Popen(['sleep', '1000']"

# The code, the cause of its error, and a part of the summary.
ACCIDENTS = {
    "aborts": ("os.abort()", "CRASHED", "SIGABRT"),
    "exits": ("os._exit(3)", "EXITED", "3"),
    "never_returns": ("signal.pause()", "TIMED_OUT", ""),
    "closes_descriptors": ("os.closerange(0, 1024)", "PROTOCOL", "descriptors"),
    "closes_stdout": ("os.close(1)", "PROTOCOL", "descriptors"),
    "closes_and_hangs": ("os.closerange(3, 1024); signal.pause()", "PROTOCOL", ""),
    "forks_and_returns": ("os.fork()", "CHECK_FAILED", "child process"),
    "leaves_a_child": (f"{SLEEPER})", "CHECK_FAILED", "sleep"),
    "leaves_a_daemon": (
        f"if os.fork(): os.wait()\nelse: {SLEEPER}, start_new_session=True); os._exit(0)",
        "CHECK_FAILED",
        "sleep",
    ),
}


@pytest.fixture(scope="module", params=[python_service, python_template])
def options(request):
    return request.param("Independent")


def sleepers():
    found = []
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [process] * (process.name() == "sleep")
    return found


@pytest.mark.parametrize("accident", ACCIDENTS)
def test_an_accident_is_blamed_on_its_step(options, accident, tmp_path):
    code, cause, words = ACCIDENTS[accident]
    diary = tmp_path / "diary"

    def note(mark):
        return f"with open({str(diary)!r}, 'a') as diary: diary.write({mark!r})\n"

    with spotter.make(**options) as env:
        env.reset()
        env.step(note("a"))
        with pytest.raises(spotter.ServiceError) as caught:
            env.step(note("B") + code, timeout=1 if "pause" in code else None)
        assert caught.value.cause == cause, caught.value
        assert words in caught.value.summary
        assert sleepers() == []
        for mark in "cde":
            assert env.step(note(mark) + "print(1); result = 1")[4]["result"] == 1
        assert len(env.actions) == 4
    assert diary.read_text() == "aBcde"


def test_a_step_may_run_a_program_and_a_session_may_keep_one(options):
    with spotter.make(**options) as env:
        pid, _ = env.reset(options={"start": f"{SLEEPER})"})
        assert env.step("result = subprocess.call(['true'])")[4]["result"] == 0
        assert (env.step("pass")[0], len(sleepers())) == (pid, 1)


def test_crashes_of_independent_steps_are_no_crash_loop():
    with spotter.make(**python_template("Independent"), max_restarts=1) as env:
        env.reset()
        for _ in range(5):
            with pytest.raises(spotter.ServiceError, match="SIGABRT"):
                env.step("os.abort()")
        assert env.step("result = 1")[4]["result"] == 1


@pytest.mark.parametrize("code", ["os.closerange(0, 1024)", "os.fork()"])
def test_an_accident_spoils_no_later_step_of_an_ordinary_service(code):
    blamed = pytest.raises(spotter.ServiceError, match="descriptors")
    with spotter.make(**python_service("Interpreter")) as env:
        env.reset()
        env.step("kept = 4")
        with blamed if "close" in code else contextlib.nullcontext():
            env.step(code)
        for turn in range(3):
            assert env.step(f"result = kept + {turn}")[4]["result"] == 4 + turn
