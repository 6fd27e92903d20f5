import asyncio
import pickle

import numpy as np
import pytest
from conftest import needs
from gymnasium.wrappers import RecordEpisodeStatistics, TimeLimit

import gym_spotter as spotter
from gym_spotter.wrappers import CycleOverBenchmarks, RestrictActions


@pytest.fixture
def programs(tmp_path):
    (tmp_path / "programs").mkdir()
    for name in "abc":
        (tmp_path / f"programs/{name}.c").write_text(name)
    return tmp_path / "programs"


def next_programs(env, count):
    return "".join(env.reset(observation_space="program")[0] for _ in range(count))


def test_benchmarks_come_in_turn(env, programs):
    cycle = CycleOverBenchmarks(env, programs)
    assert next_programs(cycle, 4) == "abca"
    assert cycle.reset(benchmark=programs / "c.c")[0] == "c"
    assert next_programs(cycle, 1) == "b"
    assert cycle.reset(seed=5)[0] == "a"


def test_a_seed_repeats_a_shuffle(env, programs):
    cycle = CycleOverBenchmarks(env, programs.iterdir(), shuffle=True)
    draws = []
    for _ in range(2):
        cycle.reset(seed=1)
        draws.append(next_programs(cycle, 20))
    assert draws[0] == draws[1]
    assert set(draws[0]) == set("abc")


def test_restricted_actions_are_renumbered(env):
    narrow = RestrictActions(env, ["noop", "add", "narrow"])
    assert narrow.action_space.n == 3
    assert narrow.step(np.int64(1))[0] == 1
    assert narrow.multistep(["add", 0, 2])[0] == 2
    assert narrow.step(1)[0] == 3
    assert narrow.actions == ["add", "add", "noop", "narrow", "add"]
    for action in [3, -1, "crash", 0.5]:
        with pytest.raises(ValueError, match="Choose from: noop, add, narrow"):
            narrow.step(action)


@needs("clang")
def test_a_renamed_pass_answers_to_its_old_flag_everywhere():
    old, new = "-functionattrs", "function-attrs"
    with spotter.make("llvm-v0") as env:
        assert env.action_space.names[env.action_space[old]] == new
        narrow = RestrictActions(env, ["dce", old])
        narrow.reset()
        narrow.step(old)
        assert (narrow.action_space.names, narrow.actions) == (("dce", new), [new])
    with spotter.make_vec("llvm-v0") as envs:
        envs.reset()
        envs.step([old])
        assert envs.get_attr("actions") == ([new],)


def test_apply_and_astep_pass_through_our_wrappers_and_no_others(env, programs):
    env.multistep(["noop", "add"])
    state = env.state
    wrapped = RestrictActions(CycleOverBenchmarks(env, programs), ["add"])
    wrapped.reset()
    assert wrapped.apply(state)[0] == 1
    assert asyncio.run(wrapped.astep(0))[0] == 2
    assert wrapped.actions == ["noop", "add", "add"]

    limited = RestrictActions(CycleOverBenchmarks(TimeLimit(env, 1), programs), ["add"])
    for call in (lambda: limited.apply(state), lambda: asyncio.run(limited.astep(0))):
        with pytest.raises(spotter.UsageError, match="cannot pass through TimeLimit"):
            call()
    assert env.observation["count"] == 2


def test_bad_arguments_are_named(env):
    with pytest.raises(ValueError, match="no action 'nope'"):
        RestrictActions(env, ["nope"])
    with pytest.raises(ValueError, match="list of names"):
        RestrictActions(env, "add")
    with pytest.raises(ValueError, match="empty"):
        CycleOverBenchmarks(env, [])


@pytest.mark.parametrize("copy", [spotter.fork, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_fork_has_the_state_of_every_wrapper(env, programs, copy):
    limited = TimeLimit(CycleOverBenchmarks(env, programs), max_episode_steps=3)
    wrapped = RestrictActions(RecordEpisodeStatistics(limited), ["add"])
    wrapped.reset()
    wrapped.step(0)
    with copy(wrapped) as fork:
        for each in (fork, wrapped):
            count, reward, _, truncated, info = each.multistep([0] * 5)
            assert (count, reward, truncated, info["episode"]["l"]) == (3, 2, True, 3)
            assert next_programs(each, 2) == "bc"
