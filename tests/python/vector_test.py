import os
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest
from conftest import Doubled, needs
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import TimeLimit

import gym_spotter as spotter


@pytest.fixture
def envs(faulty):
    with spotter.make_vec(num_envs=3, **faulty) as made:
        made.reset()
        yield made


@pytest.mark.parametrize("mode", AutoresetMode)
def test_it_behaves_as_gymnasiums_own(faulty, mode):
    theirs = SyncVectorEnv([lambda: TimeLimit(spotter.make(**faulty), 4)] * 3, autoreset_mode=mode)
    with spotter.make_vec(num_envs=3, max_episode_steps=4, autoreset_mode=mode, **faulty) as ours:
        assert ours.observation_space == theirs.observation_space
        assert ours.action_space == theirs.action_space
        assert data_equivalence(ours.reset(seed=0), theirs.reset(seed=0))
        ends = 0
        # add, noop and end.
        for actions in np.random.default_rng(0).choice([0, 0, 0, 1, 4], (40, 3)):
            result = ours.step(actions)
            np.testing.assert_equal(result, theirs.step(actions))
            over = result[2] | result[3]
            ends += over.sum()
            if mode is AutoresetMode.DISABLED and over.any():
                first = ours.reset(options={"reset_mask": over})
                np.testing.assert_equal(first, theirs.reset(options={"reset_mask": over}))
        assert ends > 10
    theirs.close()


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_a_failure_truncates_only_its_own_episode(faulty, mode):
    with spotter.make_vec(num_envs=2, autoreset_mode=mode, **faulty) as envs:
        envs.reset()
        envs.step(["add", "add"])
        _, rewards, terminated, truncated, info = envs.step(["crash", "add"])
        assert (list(rewards), list(terminated), list(truncated)) == ([0, 1], [0, 0], [1, 0])
        assert info["error"][0].cause == "CRASHED"
        assert list(info["_error"]) == [True, False]
        assert list(envs.step(["noop", "add"])[0]) == [0, 3]


def test_same_step_passes_over_a_benchmark_that_is_refused(faulty):
    options = faulty | {"observation_space": "program", "autoreset_mode": AutoresetMode.SAME_STEP}
    first, last = (spotter.Benchmark(f"benchmark://good-v0/{n}", n.encode()) for n in ("1", "2"))
    with spotter.make_vec(num_envs=1, benchmarks=[first, "bad-v0/0", last], **options) as envs:
        envs.reset()
        observations, _, terminated, _, info = envs.step(["end"])
        assert (observations[0], terminated[0], info["final_obs"][0]) == ("2", True, "1")
        assert "bad benchmark" in info["error"][0].summary
        assert list(envs.step(["add"])[1]) == [1]


def test_same_step_never_shows_a_transition_from_one_program_into_another(faulty):
    options = faulty | {"observation_space": "program", "autoreset_mode": AutoresetMode.SAME_STEP}
    first, last = (spotter.Benchmark(f"benchmark://good-v0/{n}", n.encode()) for n in ("1", "2"))
    with spotter.make_vec(
        num_envs=1, benchmarks=[first, *["bad-v0/0"] * 70, last], **options
    ) as envs:
        envs.reset()
        envs.step(["end"])
        observations, rewards, _, truncated, info = envs.step(["add"])
        assert (observations[0], rewards[0], truncated[0]) == ("2", 0, True)
        assert info["final_obs"][0] == "1"


def test_set_attr_shares_a_value_or_deals_a_list(envs):
    envs.set_attr("level", 3)
    envs.set_attr("name", ["a", "b", "c"])
    assert (envs.get_attr("level"), envs.get_attr("name")) == ((3, 3, 3), ("a", "b", "c"))
    with pytest.raises(ValueError, match="needs 3 values, not 2"):
        envs.set_attr("name", ["a", "b"])


def test_a_killed_service_costs_no_episode(envs):
    envs.step([0, 0, 0])
    os.kill(envs.get_attr("pid")[1], signal.SIGKILL)
    observations, _, _, truncated, info = envs.step([0, 0, 0])
    assert (list(observations), truncated.any()) == ([2, 2, 2], False)
    assert list(info["recovery"]) == [None, "verified", None]


@pytest.mark.parametrize("actions", [[0, 0], [0, 0, 99], [0, 0, 0.5], [0, 0, "nope"], 0, "add"])
def test_a_mistake_steps_none_of_them(envs, actions):
    with pytest.raises(spotter.UsageError):
        envs.step(actions)
    assert envs.call("observation", "count") == (0, 0, 0)


def test_it_says_what_to_save_in_place_of_a_pickle(envs):
    envs.step(["add", "noop", "add"])
    with pytest.raises(TypeError, match=r'call\("state"\)'):
        pickle.dumps(envs)
    assert [state.actions for state in envs.call("state")] == [["add"], ["noop"], ["add"]]


def test_recv_returns_the_first_to_finish(faulty, fifo):
    with spotter.make_vec(num_envs=3, action_space="long", **faulty) as envs:
        envs.reset()
        envs.send(["wait", "add", "add"])
        observations, *_, info = envs.recv(2)
        assert (list(observations), sorted(info["env_id"])) == ([1, 1], [1, 2])
        assert len(envs.recv(timeout=0)[0]) == 0
        with pytest.raises(ValueError, match="environment 0 has not been received"):
            envs.step([0, 0, 0])
        with pytest.raises(ValueError, match="with 1 outstanding"):
            envs.recv(2)
        envs.send(["add"], env_id=info["env_id"][:1])
        assert list(envs.recv()[0]) == [2]
        fifo.write_text("go")
        assert list(envs.recv()[4]["env_id"]) == [0]


def test_reset_drops_what_is_outstanding(envs, fifo):
    envs.send(["hang", "add", "add"])
    fifo.read_bytes()
    assert list(envs.reset()[0]) == [0, 0, 0]
    assert list(envs.step([0, 0, 0])[0]) == [1, 1, 1]


def test_an_interrupt_cancels_the_slow_step(envs, on_hang):
    on_hang(lambda: os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        envs.step(["noop", "noop", "hang"])
    assert list(envs.step([0, 0, 0])[0]) == [1, 1, 1]


def test_benchmarks_are_dealt_in_turn(faulty, tmp_path):
    for name in "abc":
        (tmp_path / name).write_text(name)
    options = faulty | {"observation_space": "program", "benchmarks": sorted(tmp_path.glob("?"))}
    with spotter.make_vec(num_envs=2, **options) as envs:
        assert envs.reset()[0] == ("a", "b")
        assert envs.step(["end", "end"])[0] in envs.observation_space
        assert envs.step([0, 0])[0] == ("c", "a")
        assert envs.reset(seed=0)[0] == ("a", "b")


def test_a_bad_benchmark_raises_from_reset_and_truncates_an_autoreset(faulty):
    with spotter.make_vec(benchmarks=["good-v0/0", "bad-v0/0"], **faulty) as envs:
        envs.reset()
        envs.step(["end"])
        assert envs.step([0])[4]["error"][0].cause == "REJECTED"
        assert not envs.step([0])[3][0]
        with pytest.raises(spotter.RejectedError, match="bad benchmark"):
            envs.reset()


def test_each_has_its_own_custom_reward(faulty):
    with spotter.make_vec(num_envs=2, reward_space=Doubled(), **faulty) as envs:
        envs.reset()
        assert list(envs.step(["add", "noop"])[1]) == [2, 0]
        assert list(envs.step(["add", "add"])[1]) == [2, 2]


@needs("clang")
def test_gymnasium_makes_and_wraps_it():
    envs = gymnasium.make_vec("gym_spotter:llvm-autophase-ic-v0", 2, max_episode_steps=2)
    assert isinstance(envs, spotter.VectorEnv)
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(envs)
    assert envs.reset()[0].shape == (2, 56)
    envs.step(["mem2reg", "dce"])
    assert list(envs.step(envs.action_space.sample())[4]["episode"]["l"]) == [2, 2]
    envs.close()


class Touchy(spotter.Reward):
    """Raises its `trouble` once, at a noop."""

    def __init__(self, trouble):
        super().__init__("touchy")
        self.trouble = trouble

    def update(self, actions, observations, observation_view):
        if actions == [1] and self.trouble:
            trouble, self.trouble = self.trouble, None
            raise trouble
        return 1


def test_an_interrupt_in_a_reward_loses_no_step_of_recv(faulty):
    with spotter.make_vec(num_envs=3, reward_space=Touchy(KeyboardInterrupt), **faulty) as envs:
        envs.reset()
        envs.send(["add", "noop", "add"])
        with pytest.raises(KeyboardInterrupt):
            envs.recv(3)
        assert list(envs.recv(3)[1]) == [1, 1, 1]


def test_a_reward_that_raises_ends_only_its_episode(faulty):
    with spotter.make_vec(num_envs=2, reward_space=Touchy(ZeroDivisionError), **faulty) as envs:
        envs.reset()
        envs.step(["add", "add"])
        with pytest.raises(ZeroDivisionError):
            envs.step(["noop", "add"])
        assert list(envs.step(["add", "add"])[0]) == [0, 3]


def test_a_masked_reset_leaves_the_others_outstanding(faulty):
    with spotter.make_vec(num_envs=2, autoreset_mode="Disabled", **faulty) as envs:
        envs.reset()
        envs.send(["end", "end"])
        [first] = envs.recv()[4]["env_id"]
        envs.reset(options={"reset_mask": np.arange(2) == first})
        _, _, terminated, _, info = envs.recv()
        assert (list(terminated), list(info["env_id"])) == ([True], [1 - first])


def test_one_thread_after_another_may_step_a_vector(faulty):
    with spotter.make_vec(**faulty, num_envs=2) as envs:
        envs.reset()
        for turn in range(1, 20):
            with ThreadPoolExecutor(1) as thread:
                assert thread.submit(envs.step, [0, 0]).result()[0].tolist() == [turn, turn]


def test_a_python_reward_can_observe_while_slots_take_turns_at_a_timing(faulty, tmp_path):
    class Timed(Doubled):
        def update(self, actions, observations, observation_view):
            return float(observation_view["time"] > 0)

    faulty["command"].append(f"--diary={tmp_path / 'diary'}")
    options = faulty | {"maximize": "time", "reward_space": Timed()}
    with spotter.make_vec(**options, num_envs=3) as envs:
        envs.reset()
        assert envs.step([0, 0, 0])[1].tolist() == [1, 1, 1]
