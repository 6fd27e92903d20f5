import pickle
import re
from pathlib import Path

import pytest
from conftest import FAKES, python_service, run_python

import gym_spotter as spotter


def failure_of(function, *args, **kwargs):
    with pytest.raises(spotter.ServiceError) as caught:
        function(*args, **kwargs)
    return caught.value


def test_a_crash_has_every_field_and_pickles(env):
    env.step("add")
    error = failure_of(env.step, "crash")
    for each in (error, pickle.loads(pickle.dumps(error))):
        assert (each.phase, each.cause, each.signal) == ("CALL", "CRASHED", "SIGSEGV")
        assert (each.method, each.actions, each.exit_code) == ("Step", ["add", "crash"], None)
        assert "Apply in faulty_service" in each.stack
        assert "last words" in each.stderr_tail
        assert each.placement.device == "CPU"
        assert Path(each.report).exists()
        assert str(each).startswith(error.summary)
        assert "spotter replay" in str(each)
    assert env.step("add")[0] == 2


def test_no_field_of_the_message_is_undeclared(env):
    assert vars(failure_of(env.step, "crash")).keys() <= spotter.ServiceError.__annotations__.keys()


def test_causes_have_the_built_in_type_that_fits(faulty, tmp_path):
    def step(action, **options):
        with spotter.make(**faulty | options, action_space="long") as env:
            env.reset()
            env.step(action)

    (tmp_path / "plain").touch()
    expected = [
        (TimeoutError, failure_of(step, "wait", call_timeout=2)),
        (ValueError, failure_of(step, "refuse")),
        (MemoryError, failure_of(step, "leak_in_child", memory_limit=200 << 20)),
        (FileNotFoundError, failure_of(step, 0, command=[tmp_path / "missing"])),
        (PermissionError, failure_of(step, 0, command=[tmp_path / "plain"])),
        (ConnectionError, failure_of(spotter.make, connect=f"unix:{tmp_path}/none")),
    ]
    for kind, error in expected:
        copy = pickle.loads(pickle.dumps(error))
        assert isinstance(copy, kind)
        assert (type(copy), str(copy), copy.cause) == (type(error), str(error), error.cause)
    assert "call_timeout=" in expected[0][1].hint


def test_a_failure_can_truncate_but_a_mistake_still_raises(faulty):
    with spotter.make(**faulty, on_failure="truncate") as env:
        env.reset()
        env.step("add")
        *transition, info = env.step("crash")
        assert transition == [1, 0, False, True]
        assert info["error"].cause == "CRASHED"
        assert failure_of(env.step, "nope").cause == "USAGE"


def test_the_founding_case_is_one_warning_at_the_users_line():
    result = run_python(
        """
        import sys, warnings, gym_spotter as spotter
        warnings.simplefilter("always")
        driver = {"LD_LIBRARY_PATH": sys.argv[1], "FAKE_CUDA": "100"}
        options = {"command": [sys.argv[1] + "/foreign_service"], "variables": driver}
        with spotter.make(**options) as env, spotter.make_vec(num_envs=2, **options):
            env.reset()
            print(env.step(0)[1], env.placement.device, env.placement.driver_hidden)
        """,
        FAKES,
    )
    assert result.stdout == "1.0 CPU True\n"
    [warning] = result.stderr.splitlines()
    assert re.match(r"<string>:6: FallbackWarning: using the CPU.*NO_DEVICE", warning)


def test_views_escape_what_a_service_says(tmp_path):
    benchmark = tmp_path / "<img src=x>"
    benchmark.touch()
    with spotter.make(**python_service("Counter"), benchmark=benchmark) as env:
        env.reset()
        error = failure_of(env.step, "markup")
        views = error._repr_html_() + env._repr_html_() + spotter.doctor()._repr_html_()
    assert "&lt;script&gt;alert(1)&lt;/script&gt;\\x1b[2J" in views
    assert "&lt;img src=x&gt;" in re.sub("</?span.*?>", "", env._repr_html_())
    tags = set(re.findall(r"<(\w+)", views))
    assert tags <= {"b", "details", "div", "pre", "span", "summary", "table", "td", "th", "tr"}


def test_doctor_has_the_commands_keys_and_text():
    report = spotter.doctor()
    assert "llvm-v0" in report["environments"]
    assert f"CPUs          {report['cpu']['count']}," in str(report)
    assert "CPUs</th>" in report._repr_html_()
