import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import pytest
from conftest import python_service, run_python
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence
from services import SAMPLES

import gym_spotter as spotter
from gym_spotter import _core, _values, _wire


@pytest.fixture
def counter():
    with spotter.make(**python_service("Counter"), observation_space="count") as env:
        env.reset()
        yield env


def test_every_kind_of_space_survives_the_wire_with_its_values():
    with spotter.make(**python_service("Echo")) as env:
        for name, (space, value) in SAMPLES.items():
            observation, _ = env.reset(action_space=name, observation_space=name)
            assert env.observation_space == env.action_space == space, name
            assert env.observation_space.dtype == space.dtype, name
            assert data_equivalence(observation, value, exact=True), name
            assert observation in space, name
            env.action_space.seed(0)
            action = env.action_space.sample()
            assert action in space, name
            observation = env.step(action)[0]
            np.testing.assert_equal(observation, action, name)
            env.apply(spotter.State.from_json(env.state.to_json()))
            np.testing.assert_equal(env.observation[name], action, name)


@pytest.mark.parametrize(
    ("name", "action"),
    [
        ("ints", [10]),
        ("ints", [0.5]),
        ("int_box", [1]),
        ("text", 5),
        ("tuple", ("x",)),
        ("int", ""),
    ],
)
def test_an_action_outside_its_space_is_refused_before_it_is_sent(name, action):
    with pytest.raises(spotter.UsageError, match="is no action of"):
        _values.encode(SAMPLES[name][0], [action])


@pytest.mark.parametrize(
    ("space", "event"),
    [
        ({"string_sequence": {}}, {"string_tensor": {"shape": [2], "value": ["a", "b"]}}),
        (
            {"byte_sequence": {"scalar_range": {"min": -128, "max": 127}}},
            {"byte_tensor": {"shape": [1], "value": b"\xff"}},
        ),
        (
            {
                "byte_box": {
                    "low": {"shape": [1], "value": b"\x80"},
                    "high": {"shape": [1], "value": b"\x7f"},
                }
            },
            {"byte_tensor": {"shape": [1], "value": b"\xff"}},
        ),
        ({"bytes_sequence": {}}, {"event_list": {"event": [{"byte_tensor": {"shape": [0]}}]}}),
        ({"any_value": {}}, {"any_value": {"type_url": "x/y", "value": b"z"}}),
        ({"type_id": "permutation", "int64_sequence": {}}, {"int64_tensor": {"shape": [0]}}),
        ({}, {}),
    ],
)
def test_spaces_that_only_other_services_declare_hold_their_events(space, event):
    assert _core.event_value(event) in _wire.to_space(space)


def test_an_array_is_writable_and_is_not_copied():
    array = _core.event_value({"double_tensor": {"shape": [2], "value": [1.0, 2.0]}})
    array += 1
    assert array.tolist() == [2, 3]
    assert not array.flags.owndata


def test_a_session_forks_narrows_answers_and_ends(counter):
    counter.multistep(["up", "narrow"])
    with counter.fork() as fork:
        assert fork.step(1)[0] == 2
    assert counter.send_param("shout", "hé") == "HÉ"
    assert counter.step(0)[:3] == (1, 0, True)


def test_an_exception_arrives_with_its_traceback_and_the_service_lives(counter):
    with pytest.raises(spotter.RejectedError, match="KeyError: 'missing'") as caught:
        counter.step("oops")
    assert 'services.py", line' in str(caught.value)
    with pytest.raises(spotter.RejectedError, match=r"observe\('wrong'\) gave no value of"):
        counter.observation["wrong"]
    assert (counter.step("up")[0], counter.recoveries) == (1, 0)


def test_a_crash_is_recovered_from_and_verified(counter):
    counter.step("up")
    with pytest.raises(spotter.ServiceError, match="SIGABRT"):
        counter.step("abort")
    assert counter.step("up")[4]["recovery"] == "verified"


def test_an_unfinished_subclass_says_what_it_lacks():
    with pytest.raises(spotter.ServiceError, match="must define action_spaces and observation_s"):
        spotter.make(**python_service("Unfinished"))


@pytest.mark.parametrize("transport", ["auto", "grpc"])
def test_the_example_passes_the_commands_check(transport):
    service = [sys.executable, "examples/counter_service.py"]
    arguments = ["check", "--json", "--device=cpu", f"--transport={transport}", "--", *service]
    result = run_python("import gym_spotter_command as command; command.main()", *arguments)
    checks = json.loads(result.stdout)["checks"]
    assert [check["name"] for check in checks if check["result"] != "PASS"] == ["fork"]
    assert result.returncode == 0


def test_a_stale_pathlib_in_site_packages_does_not_shadow_the_real_one(tmp_path):
    venv.create(tmp_path / "venv", symlinks=True, system_site_packages=True)
    [site] = (tmp_path / "venv").glob("lib/*/site-packages")
    (site / "pathlib.py").write_text("raise SystemExit('the backport was imported')")
    code = """
import sys, gym_spotter as spotter
with spotter.make(command=[sys.executable, sys.argv[1]], observation_space="distance") as env:
    print(env.reset()[0])
"""
    service = Path("examples/counter_service.py").absolute()
    command = [tmp_path / "venv/bin/python", "-c", code, service]
    assert subprocess.check_output(command, env=os.environ, text=True) == "99\n"


@pytest.mark.parametrize(
    "space", [spaces.MultiDiscrete([2, 5], start=[0, -1]), spaces.MultiBinary(3)]
)
def test_gymnasiums_multiple_spaces_travel_as_boxes(space):
    box = _wire.from_space(space)["int64_box"]
    value = space.sample()
    assert _core.Event(_values.to_wire(value, space)).value().tolist() == value.tolist()
    assert box["high"]["value"] in ([1, 3], [1, 1, 1])
