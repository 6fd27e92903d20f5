import asyncio
import copy
import os
import pickle
import signal
import warnings

import gymnasium
import numpy as np
import pytest
from conftest import FAKES, Doubled, await_exit, needs
from gymnasium.utils.env_checker import check_env

import gym_spotter as spotter

BUILT_IN = [
    "loop_tool-v0",
    pytest.param("gcc-v0", marks=needs("gcc")),
    pytest.param("llvm-v0", marks=needs("clang")),
    pytest.param("llvm-autophase-ic-v0", marks=needs("clang")),
    pytest.param("llvm-ir-codesize-v0", marks=needs("clang")),
]


@pytest.mark.parametrize("name", BUILT_IN)
def test_passes_gymnasiums_checker_with_no_warning(name):
    with warnings.catch_warnings(), spotter.make(name, device="cpu") as env:
        warnings.simplefilter("error")
        env.action_space.seed(0)
        check_env(env)


@pytest.mark.parametrize("name", BUILT_IN[:3])
def test_every_observation_lies_in_its_space(name):
    with gymnasium.make(f"gym_spotter:{name}", device="cpu") as env:
        env.reset()
        env.step(1)
        assert len(env.observation.spaces) >= 3
        for each, space in env.observation.spaces.items():
            assert env.observation[each] in space, each


def test_actions_are_indices_numpy_integers_or_names(env):
    for action in [0, np.int32(0), np.uint8(0), np.array(0), "add"]:
        env.step(action)
    info = {"action_had_no_effect": False, "new_action_space": False}
    assert env.multistep(np.array([0, 1, 0])) == (7, 2.0, False, False, info)
    assert env.actions == ["add"] * 6 + ["noop", "add"]
    assert env.episode_reward == 7
    assert env.action_space["noop"] == 1


@pytest.mark.parametrize("action", [99, -1, 2**70, 0.0, np.float32(1), "nope", None, [0, 1]])
def test_a_bad_action_is_a_value_error_and_changes_nothing(env, action):
    with pytest.raises(ValueError, match="there is no action") as caught:
        env.step(action)
    assert caught.value.cause == "USAGE"
    assert env.step("add")[0] == 1


def test_the_service_ends_an_episode_by_terminating_it(env):
    assert env.step("end")[2:4] == (True, False)
    with pytest.raises(spotter.UsageError, match=r"Call reset\(\)"):
        env.step("add")


def test_the_action_space_follows_the_service(env):
    assert env.step("narrow")[4]["new_action_space"]
    assert env.action_space.names == ("noop", "add")
    assert env.step(1)[0] == 1
    env.reset()
    assert env.action_space.names[0] == "add"


def test_reset_changes_choices_until_they_are_changed_again(env, tmp_path):
    (tmp_path / "a b.txt").write_text("hello")
    assert env.reset(benchmark=tmp_path / "a b.txt", observation_space="program")[0] == "hello"
    assert env.reset(options={"reward_space": None})[0] == "hello"
    assert env.step("add")[:2] == ("hello", 0)
    assert env.reset(observation_space=None)[0] in env.observation_space
    assert str(env.benchmark) == str(tmp_path / "a b.txt")


def test_assigning_a_name_as_in_compiler_gym_says_what_to_do(env):
    for name in ["observation_space", "action_space", "reward_space", "benchmark"]:
        for each in (env, spotter.wrappers.RestrictActions(env, ["add"])):
            with pytest.raises(spotter.UsageError, match=rf"reset\({name}="):
                setattr(each, name, "count")
    for name, key in [("choices", "choices"), ("runtime_observation_count", "llvm.set_runtimes")]:
        with pytest.raises(spotter.UsageError, match=rf'send_param\("{key}'):
            setattr(env, name, 5)


def test_views_compute_on_demand(env):
    env.reset(observation_space=None, reward_space=None)
    env.multistep(["add", "add"])
    assert "big" in env.observation
    assert env.observation["count"] == 2
    assert [env.reward["count"], env.reward["count"]] == [2, 0]
    with pytest.raises(ValueError, match="Choose from: count"):
        env.observation["nope"]


def test_a_custom_reward_is_forked_with_its_environment(faulty):
    with spotter.make(**faulty, reward_space=Doubled()) as env:
        env.reset()
        assert env.step("add")[1] == 2
        with env.fork() as fork:
            assert fork.multistep(["add", "add"])[1] == 4
            assert (fork.episode_reward, fork.observation["count"]) == (6, 3)
        assert env.step("add")[1] == 2
        env.reset(reward_space="count")
        assert env.step("add")[1] == 1
        assert env.reward["doubled"] == 2


def test_one_custom_reward_serves_several_environments(faulty):
    options = faulty | {"reward_space": Doubled(), "render_mode": None}
    with spotter.make(**options) as first, spotter.make(**options) as second:
        first.reset(), second.reset(reward_space=options["reward_space"])
        assert [first.step("add")[1], second.step("add")[1]] == [2, 2]
        assert (first.reward.spaces["doubled"].previous, first.reward.spaces["count"]) == (
            1,
            "count",
        )


def test_forks_are_independent(env):
    env.step("add")
    with env.fork() as near, env.fork(own_process=True) as far, copy.deepcopy(env) as deep:
        assert near.pid == deep.pid == env.pid != far.pid
        assert [each.step("add")[0] for each in (near, far, deep, env)] == [2] * 4
    with pytest.raises(TypeError, match="fork"):
        copy.copy(env)


def test_parameters_last_for_an_episode_or_for_all(env):
    assert env.send_params(("increment", 5)) == ["5"]
    assert env.step("add")[0] == 5
    env.reset()
    assert env.step("add")[0] == 1
    env.send_param("increment", "3", resend_on_reset=True)
    env.reset()
    assert env.step("add")[0] == 3


def test_an_episode_outlives_its_service(env, caplog):
    env.step("add")
    os.kill(env.pid, signal.SIGKILL)
    observation, *_, info = env.step("add")
    assert (observation, info["recovery"], env.recoveries) == (2, "verified", 1)
    assert "recover" in caplog.text


def test_dropping_an_environment_stops_its_service(faulty):
    pid = spotter.make(**faulty).pid
    assert pid > 0
    await_exit(pid)


def test_a_closed_environment_says_so(env):
    env.close()
    env.close()
    with pytest.raises(spotter.ServiceError) as caught:
        env.step("add")
    assert (caught.value.cause, env.pid) == ("CLOSED", 0)


def test_a_registered_name_works_in_gymnasium_too(faulty):
    spotter.register("counting-v0", **faulty)
    spotter.register("risky-v0", "counting-v0", action_space="risky")
    with gymnasium.make("risky-v0", max_episode_steps=1) as env:
        env.reset()
        assert env.action_space.n == 3
        assert env.step(0)[:4] == (1, 1, False, True)


def test_a_relative_command_is_recovered_after_a_change_of_directory(monkeypatch):
    monkeypatch.chdir(FAKES)
    with spotter.make(command=["./faulty_service"], device="cpu") as env:
        env.reset()
        monkeypatch.chdir("/")
        os.kill(env.pid, signal.SIGKILL)
        assert "recovery" in env.step("add")[4]


@pytest.mark.parametrize(
    ("options", "kind", "text"),
    [
        ({"devise": "cpu"}, TypeError, "Is it device="),
        ({"max_episode_steps": 3}, TypeError, "TimeLimit"),
        ({"render_mode": "human"}, TypeError, "nothing to render"),
        ({"reward_space": Doubled}, ValueError, "an instance"),
        ({"benchmark": "a-v0/b", "cflags": "-g"}, ValueError, "cflags= needs a file"),
        ({"device": "tpu"}, ValueError, "device takes one of 'auto', 'cpu', 'cuda', not 'tpu'"),
        ({"call_timeout": "5m"}, ValueError, "call_timeout takes a number of seconds"),
        ({"call_timeout": float("nan")}, ValueError, "call_timeout takes"),
        ({"memory_limit": -1}, ValueError, "memory_limit takes a whole number"),
        ({"command": "a b"}, ValueError, "command takes a list"),
        ({"connect": "127.0.0.1:1"}, ValueError, "exactly one"),
        ({"variables": ["A=1"]}, ValueError, "variables takes a dict"),
        ({"benchmark": "missing.c"}, ValueError, "cannot read the benchmark missing.c"),
        ({"benchmark": "."}, ValueError, "is a directory"),
        ({"benchmark": 7}, ValueError, "a benchmark is"),
        ({"observation_space": "nope"}, ValueError, "Choose from: count"),
        ({"on_failure": "ignore"}, ValueError, "raise, truncate"),
    ],
)
def test_bad_options_are_named(faulty, options, kind, text):
    with pytest.raises(kind, match=text):
        spotter.make(**faulty | options)


def test_steps_are_awaited_together(faulty):
    async def meet(env):
        with env.fork() as fork:
            # Neither of these returns until the other has begun.
            await asyncio.gather(env.astep("meet"), fork.astep("meet"))
        return await env.astep("add")

    with spotter.make(**faulty) as env:
        env.reset()
        assert asyncio.run(meet(env))[:2] == (1, 1)


def test_cancelling_a_task_cancels_its_step(env, fifo):
    async def cancel():
        task = asyncio.create_task(env.astep("hang"))
        await asyncio.to_thread(fifo.read_bytes)
        with pytest.raises(spotter.UsageError, match="not been collected"):
            env.step("add")
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    env.step("add")
    asyncio.run(cancel())
    assert env.step("add")[0] == 2


class Picky(Doubled):
    """Its observation aborts the service whenever the count is above 1."""

    def __init__(self):
        super().__init__()
        self.observation_spaces = ["count", "fatal"]


@pytest.mark.parametrize(
    "take",
    [
        lambda env: env.step("add"),
        lambda env: env.multistep(["noop", "add"]),
        lambda env: asyncio.run(env.astep("add")),
    ],
)
def test_a_step_whose_reward_fails_is_not_taken(env, take):
    env.reset(reward_space=Picky())
    assert env.step("add")[:2] == (1, 2)
    for _ in range(2):
        with pytest.raises(spotter.ServiceError, match="SIGABRT"):
            take(env)
        assert (env.actions, env.observation["count"], env.episode_reward) == (["add"], 1, 2)
    assert env.step("noop")[:2] == (1, 0)


def test_a_reward_whose_reset_failed_gives_no_stale_value(env):
    env.reset(reward_space=Doubled())
    env.step("add")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Doubled, "reset", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            env.reset()
    with pytest.raises(spotter.UsageError, match="failed to start the reward 'doubled'"):
        env.step("add")
    assert env.actions == []
    for duplicate in (env.fork(), pickle.loads(pickle.dumps(env))):
        with duplicate, pytest.raises(spotter.UsageError, match="failed to start the reward"):
            duplicate.step("add")
    env.reset()
    assert env.step("add")[1] == 2


def test_undoing_a_step_does_not_restart_a_service_that_must_not_recover(faulty):
    with spotter.make(**faulty, reward_space=Picky(), recovery=False) as env:
        env.reset()
        env.step("add")
        pid = env.pid
        for _ in range(2):
            with pytest.raises(spotter.ServiceError, match="SIGABRT"):
                env.step("add")
        assert (env.pid, env.actions) == (pid, ["add"])
