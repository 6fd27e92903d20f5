"""A service says all that a Gymnasium environment can: seeds, options, rewards and info."""

import asyncio
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from conftest import FAKES, kill, python_service, run_command
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env, data_equivalence

import gym_spotter as spotter

STATE_3 = Path(__file__).with_name("state_v3.json")

VALUES = {
    "nothing": None,
    "flag": True,
    "whole": -3,
    "real": 0.1,
    "text": "naïve",
    "bytes": b"\0\xff",
    "bytearray": bytearray(b"ab"),
    "list": [1, "a", [2.5]],
    "tuple": (1, ()),
    "dict": {"inner": {"x": 1}},
    "array": np.arange(6, dtype=np.int16).reshape(2, 3),
    "half": np.float16(0.1),
}


@pytest.fixture
def walk():
    with spotter.make(**python_service("Walk")) as env:
        yield env


@pytest.fixture
def interpreter():
    with spotter.make(**python_service("Interpreter")) as env:
        env.reset()
        yield env


def strides(seed, count):
    return np.random.default_rng(seed).random(count).tolist()


def test_a_random_service_passes_gymnasiums_check(walk):
    check_env(walk)


def test_the_service_gets_the_seed_and_gives_the_reward(walk):
    assert walk.reset(seed=1) == (0, {"seed": 1, "options": {}})
    first, second = strides(1, 2)
    observation, reward, _, _, info = walk.step("go")
    assert observation == reward == info["stride"] == first
    assert walk.multistep(["go"])[1] == second
    assert walk.episode_reward == first + second


def test_options_reach_the_service_with_their_types_and_last_one_episode(walk):
    assert data_equivalence(walk.reset(options=VALUES)[1]["options"], VALUES, exact=True)
    assert walk.reset()[1]["options"] == {}


def test_an_option_that_cannot_travel_is_refused_by_name(walk):
    with pytest.raises(spotter.UsageError, match="level"):
        walk.reset(options={"level": object()})


def test_a_seed_decides_the_seeds_of_the_later_episodes(walk):
    runs = [[walk.reset(seed=seed)[1]["seed"] for seed in (5, None, None)] for _ in range(2)]
    assert runs[0] == runs[1]
    assert len(set(runs[0])) == 3


@pytest.mark.parametrize("seed", [1, None])
def test_a_random_episode_recovers(walk, seed):
    used = walk.reset(seed=seed, options={"place": 10.0})[1]["seed"]
    first, second = strides(used, 2)
    walk.step("go")
    kill(walk.pid)
    observation, reward, _, _, info = walk.step("go")
    assert (observation, reward, info["recovery"]) == (10 + first + second, second, "verified")


def test_a_fork_a_pickle_and_a_state_all_keep_the_seed(walk):
    walk.reset(options={"place": 10.0})
    walk.step("go")
    state = spotter.State.from_json(walk.state.to_json())
    with walk.fork() as fork, pickle.loads(pickle.dumps(walk)) as unpickled:
        expected = walk.step("go")[:2]
        assert fork.step("go")[:2] == unpickled.step("go")[:2] == expected
    walk.apply(state)
    assert walk.step("go")[:2] == expected


def test_version_3_of_a_state_opens_whole(walk):
    state = spotter.State.load(STATE_3)
    assert json.loads(state.to_json()) == json.loads(STATE_3.read_text())
    first, second = strides(7, 2)
    assert walk.apply(state)[0] == 10 + first + second


@pytest.mark.parametrize(
    ("action", "ends"),
    [
        ("go", (False, False)),
        ("terminate", (True, False)),
        ("truncate", (False, True)),
        ("both", (True, True)),
    ],
)
def test_terminated_and_truncated_are_told_apart(walk, action, ends):
    walk.reset()
    assert walk.step(action)[2:4] == ends


def test_a_reward_that_the_client_chooses_replaces_the_services():
    with spotter.make(**python_service("Walk"), minimize="place") as env:
        env.reset(seed=1)
        assert env.step("go")[1] == -strides(1, 1)[0]


def test_a_vector_gives_each_service_its_seed_and_batches_their_info():
    with spotter.make_vec(**python_service("Walk"), num_envs=2) as envs:
        observations, info = envs.reset(seed=3, options={"place": 1.0})
        assert (observations.tolist(), info["seed"].tolist()) == ([1, 1], [3, 4])
        _, rewards, terminated, truncated, info = envs.step([1, 2])
    assert rewards.tolist() == info["stride"].tolist() == strides(3, 1) + strides(4, 1)
    assert (terminated.tolist(), truncated.tolist()) == ([True, False], [False, True])


def test_the_client_sees_the_spaces_that_a_cc_service_declared():
    with spotter.make(command=[FAKES / "walk_service"], device="cpu") as env:
        for name, space in {
            "int32": spaces.Box(-9, 9, (2,), np.int32),
            "dials": spaces.MultiDiscrete([2, 5]),
            "switches": spaces.MultiBinary(2),
        }.items():
            observation, _ = env.reset(observation_space=name, action_space="turn")
            assert (env.observation_space, observation.dtype) == (space, space.dtype)
        assert env.observation.spaces["float16"] == spaces.Box(0, 1, (2, 3), np.float16)
        assert env.action_space == spaces.Discrete(3, start=-1)
        assert env.step(-1)[4]["action"] == -1


def test_check_finds_steps_that_are_not_independent():
    checked = run_command("check", "--", *python_service("NotIndependent")["command"])
    assert "declared independent, but place differs" in checked.stdout
    assert checked.returncode == 1


def test_a_reward_that_is_no_number_is_named(interpreter):
    with pytest.raises(spotter.RejectedError, match="the reward must be one number"):
        interpreter.step("result = spotter.ActionResult(reward=np.ones(2))")


def test_a_crash_report_replays_with_its_seed_and_options(interpreter):
    interpreter.reset(seed=12, options={"depth": 3})
    with pytest.raises(spotter.ServiceError) as caught:
        interpreter.step("if (self.seed, self.options) == (12, {'depth': 3}): os.abort()")
    replayed = run_command("replay", "--json", caught.value.report)
    assert json.loads(replayed.stdout)["reproduced"], replayed.stdout


@pytest.mark.parametrize("transport", ["auto", "grpc"])
def test_thread_local_settings_last_for_the_session_and_no_longer(transport):
    start = """
import decimal, threading
self.local = threading.local()
self.local.mark = 5
np.seterr(divide="raise")
decimal.getcontext().prec = 3
"""
    look = "import decimal; result = np.geterr()['divide'], decimal.getcontext().prec"
    with spotter.make(**python_service("Interpreter"), transport=transport) as env:
        env.reset(options={"start": start})
        with env.fork() as other:
            other.reset()
            for _ in range(3):
                assert env.step(f"{look}, self.local.mark")[4]["result"] == ("raise", 3, 5)
                assert other.step(look)[4]["result"] == ("warn", 28)


def test_a_session_can_ask_for_the_main_thread():
    with spotter.make(**python_service("OnMainThread")) as env:
        env.reset()
        code = "signal.signal(signal.SIGUSR1, lambda *_: None); result = 'allowed'"
        assert env.step(code)[4]["result"] == "allowed"


@pytest.mark.parametrize("how", ["step", "astep"])
def test_a_step_has_its_own_timeout(interpreter, how):
    interpreter.step("kept = 4")
    with pytest.raises(spotter.ServiceTimeoutError, match="50") as caught:
        started = getattr(interpreter, how)("signal.pause()", timeout=0.05)
        asyncio.run(started)
    assert "give the step a longer timeout" in caught.value.hint
    assert interpreter.step("result = kept")[4]["result"] == 4


@pytest.mark.parametrize("timeout", [0, -1, float("nan"), "1"])
def test_a_bad_timeout_is_refused(interpreter, timeout):
    with pytest.raises(spotter.UsageError, match="timeout"):
        interpreter.step("pass", timeout=timeout)


def test_a_service_is_replaced_after_it_has_answered(interpreter):
    before = interpreter.step("kept = 4")[0]
    answer = interpreter.step("result = spotter.ActionResult(reward=2, replace_service=True)")
    assert answer[:2] == (before, 2)
    after, _, _, _, info = interpreter.step("result = kept")
    assert after != before
    assert (info["result"], interpreter.episode_reward) == (4, 2)
