import functools
import itertools
import os
import random
import re
import signal
import sys

import gymnasium
import numpy as np
import pytest
from conftest import kill
from gymnasium.utils.env_checker import check_env, data_equivalence

import gym_spotter as spotter
from gym_spotter import _window


class Fragile(gymnasium.Env):
    """Action 1 crashes, action 2 hangs, and action 3 raises. It counts its episodes too."""

    action_space = gymnasium.spaces.Discrete(4)
    observation_space = gymnasium.spaces.Box(0, np.inf, (3,), np.float64)

    def __init__(self, noise=None):
        self.noise = noise
        self.episodes = self.steps = self.gain = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.episodes, self.steps = self.episodes + 1, 0
        return self.observe(), {"options": options}

    def step(self, action):
        if action == 1:
            os.kill(os.getpid(), signal.SIGSEGV)
        if action == 2:
            signal.pause()
        if action == 3:
            raise ZeroDivisionError("no such move")
        self.steps += 1
        return self.observe(), self.gain, False, False, {}

    def observe(self):
        drawn = self.noise() if self.noise else self.np_random.random()
        return np.array([self.episodes, self.steps, drawn])


@pytest.fixture
def fragile():
    with spotter.isolate(Fragile) as env:
        env.reset(seed=0)
        yield env


def assert_same(ours, theirs):
    assert data_equivalence(ours, theirs, exact=True), (ours, theirs)


@pytest.mark.parametrize("name", ["Pendulum-v1", "Blackjack-v1"])
def test_it_passes_gymnasiums_check(name):
    with spotter.isolate(name) as env:
        check_env(env, skip_render_check=True)


@pytest.mark.parametrize(
    "name",
    ["CartPole-v1", "Pendulum-v1", "FrozenLake-v1", "Taxi-v4", "Hopper-v5", "ale_py:ALE/Pong-v5"],
)
def test_results_equal_the_plain_environments_through_kills(name, monkeypatch):
    # Short windows make the recoveries start from a saved state.
    monkeypatch.setattr(_window, "MOST_ACTIONS", 25)
    limit = {"max_episode_steps": 20}
    with spotter.isolate(name, **limit) as ours, gymnasium.make(name, **limit) as plain:
        assert ours.observation_space == plain.observation_space
        assert ours.action_space == plain.action_space
        assert_same(ours.reset(seed=3), plain.reset(seed=3))
        plain.action_space.seed(0)
        for step in range(150):
            if step in (7, 75, 130):
                kill(ours.pid)
            action = plain.action_space.sample()
            assert_same(ours.step(action), expected := plain.step(action))
            if expected[2] or expected[3]:
                assert_same(ours.reset(), plain.reset())
        assert ours.recoveries == 3


@pytest.mark.parametrize(("name", "mode"), [("CartPole-v1", "rgb_array"), ("Taxi-v4", "ansi")])
def test_it_renders(name, mode):
    with spotter.isolate(name, render_mode=mode) as ours:
        plain = gymnasium.make(name, render_mode=mode)
        for env in (ours, plain):
            env.reset(seed=1)
            env.step(1)
        kill(ours.pid)
        assert_same(ours.render(), plain.render())
        assert (ours.render_mode, ours.metadata) == (mode, plain.metadata)


@pytest.mark.parametrize(
    ("action", "cause", "words"),
    [
        (1, "CRASHED", "SIGSEGV"),
        (2, "TIMED_OUT", "step in Python"),
        (3, "REJECTED", "no such move"),
    ],
)
def test_a_failed_step_costs_one_error(fragile, action, cause, words):
    plain = Fragile()
    plain.reset(seed=0)
    assert_same(fragile.step(0), plain.step(0))
    with pytest.raises(spotter.ServiceError, match=words) as caught:
        fragile.step(action, timeout=0.3 if action == 2 else None)
    assert caught.value.cause == cause
    assert_same(fragile.step(0), plain.step(0))
    assert_same(fragile.reset(), plain.reset())


@pytest.mark.parametrize(
    "observation",
    [
        np.arange(24, dtype=np.int16).reshape(2, 3, 4)[:, ::2].T,
        np.array(0.5),
        np.zeros((0, 3), np.float32),
        np.array(["text"]),
        {"nested": (np.float32(1), [None])},
    ],
)
def test_any_observation_arrives_as_it_was_and_can_be_written_to(observation):
    class Fixed(Fragile):
        def observe(self):
            return observation

    with spotter.isolate(Fixed) as env:
        arrived = env.reset()[0]
    assert repr(arrived) == repr(observation)
    assert not isinstance(arrived, np.ndarray) or arrived.flags.writeable


def test_a_failure_can_truncate_the_episode():
    with spotter.isolate(Fragile, on_failure="truncate") as env:
        first, _ = env.reset()
        observation, reward, terminated, truncated, info = env.step(1)
        assert_same((observation, reward, terminated, truncated), (first, 0.0, False, True))
        assert info["error"].cause == "CRASHED"


@pytest.mark.parametrize("noise", [None, lambda: np.random.random(), lambda: random.random()])
def test_an_episode_with_no_seed_recovers(noise):
    with spotter.isolate(Fragile, noise=noise) as env:
        env.reset()
        env.step(0)
        kill(env.pid)
        assert env.step(0)[0][:2].tolist() == [1, 2]


def test_an_environment_that_does_not_repeat_itself_gets_an_error():
    with spotter.isolate(functools.partial(Fragile, noise=os.getpid)) as env:
        env.reset(seed=0)
        env.step(0)
        kill(env.pid)
        for _ in range(2):
            with pytest.raises(spotter.ServiceError) as caught:
                env.step(0)
            assert caught.value.cause == "REPLAY_DIVERGED"
        env.reset()
        assert env.step(0)[0][1:].tolist() == [1, env.pid]


def test_a_random_constructor_is_recovered():
    with spotter.isolate("FrozenLake-v1", map_name=None) as env:
        env.reset()
        lake = env.call("desc")
        kill(env.pid)
        assert_same(env.call("desc"), lake)


def test_a_view_of_an_array_is_still_a_view_after_a_recovery():
    class Viewing(Fragile):
        def __init__(self):
            super().__init__()
            self.state = np.full(3, float(os.getpid()))
            self.tail = self.state[1:]

        def observe(self):
            self.tail[:] = self.steps
            return self.state.copy()

    with spotter.isolate(Viewing) as env:
        first = env.reset()[0][0]
        kill(env.pid)
        assert env.step(0)[0].tolist() == [first, 1, 1]


def test_a_reset_works_when_the_replay_crashes(tmp_path):
    with spotter.isolate(Fragile, noise=lambda: (tmp_path / "rot").exists() and os.abort()) as env:
        env.reset()
        kill(env.pid)
        (tmp_path / "rot").touch()
        with pytest.raises(spotter.ServiceError):
            env.step(0)
        (tmp_path / "rot").unlink()
        assert env.reset()[0][1] == 0


def test_a_reset_works_when_the_saved_state_cannot_be_restored():
    class Stubborn:
        def __reduce__(self):
            return int, ("not a number",)

    class Holder(Fragile):
        def __init__(self):
            super().__init__()
            self.held = Stubborn()

    with spotter.isolate(Holder) as env:
        env.reset()
        kill(env.pid)
        with pytest.raises(spotter.ServiceError, match="not a number"):
            env.step(0)
        assert env.reset()[0][0] == 1


def test_a_render_that_hangs_times_out():
    class Stuck(Fragile):
        def render(self):
            signal.pause()

    with spotter.isolate(Stuck) as env:
        env.reset()
        env._timeout = 0.2
        with pytest.raises(spotter.ServiceTimeoutError, match=r"render in .*isolate_test\.py"):
            env.render()


def test_gymnasiums_own_calls_reach_the_simulators_attributes(fragile):
    wrapped = gymnasium.wrappers.TimeLimit(fragile, 5)
    wrapped.reset()
    assert wrapped.set_wrapper_attr("gain", 3)
    assert (wrapped.step(0)[1], wrapped.get_wrapper_attr("gain")) == (3, 3)
    assert wrapped.get_wrapper_attr("observe")()[1] == 1
    assert not wrapped.has_wrapper_attr("gian")
    with pytest.raises(AttributeError, match="get_wrapper_attr"):
        _ = fragile.gain
    with pytest.raises(spotter.UsageError, match="set_wrapper_attr"):
        fragile.gain = 4


@pytest.mark.parametrize("save_every", [1e-9, None])
def test_state_that_cannot_be_saved_needs_one_long_window(save_every, caplog):
    def make():
        counter = (number for number in range(100))
        return Fragile(noise=lambda: next(counter))

    with spotter.isolate(make, save_every=save_every) as env:
        env.reset()
        env.reset()
        kill(env.pid)
        if save_every is None:
            assert env.step(0)[0][2] == 2
        else:
            with pytest.raises(spotter.ServiceError, match="did not reach the same state"):
                env.step(0)
            assert "save_every=None" in caplog.text


def test_options_and_attributes_reach_the_environment_and_survive_a_kill(fragile):
    assert fragile.reset(options={"any": {1, 2}})[1] == {"options": {"any": {1, 2}}}
    fragile.set_attr("gain", 5)
    kill(fragile.pid)
    assert (fragile.step(0)[1], fragile.call("episodes")) == (5, 2)


@pytest.mark.parametrize(
    ("recipe", "words"),
    [
        ("CartPool-v1", "Did you mean: `CartPole`"),
        (Fragile(), "a function that makes"),
        (lambda: 5, "must return a gymnasium.Env"),
    ],
)
def test_a_bad_recipe_is_explained(recipe, words):
    with pytest.raises(spotter.ServiceError, match=words):
        spotter.isolate(recipe)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_vector_equals_gymnasiums_through_a_kill(mode):
    plain = gymnasium.make_vec("CartPole-v1", 2, "sync", {"autoreset_mode": mode})
    with spotter.make_vec("CartPole-v1", 2, autoreset_mode=mode) as ours:
        assert_same(ours.reset(seed=1), plain.reset(seed=1))
        plain.action_space.seed(0)
        for step in range(120):
            if step == 70:
                kill(ours.get_attr("pid")[1])
            actions = plain.action_space.sample()
            assert_same(ours.step(actions)[:4], plain.step(actions)[:4])
        assert ours.get_attr("recoveries") == (0, 1)
        assert ours.get_attr("gravity") == (9.8, 9.8)


class Varied(gymnasium.Env):
    """Its results take several forms, as the action chooses. Every third step ends an episode."""

    action_space = gymnasium.spaces.Discrete(6)

    def __init__(self, shape):
        self.observation_space = gymnasium.spaces.Box(0, 99, shape, np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observe(np.float32), {}

    def step(self, action):
        assert type(action) is np.int64
        self.steps += 1
        observation = self.observe(np.int32 if action == 3 else np.float32)
        reward = np.float32(0.1) if action == 4 else 0.1
        over, info = self.steps == 3, {"steps": self.steps} if action == 5 else {}
        return observation, reward, over and bool(action % 2), over and not action % 2, info

    def observe(self, dtype):
        shape = self.observation_space.shape
        return np.array(self.np_random.uniform(0, 99, shape), dtype, order="F")


@pytest.mark.parametrize("shape", [(), (3,), (70, 60), (1,) * 20])
def test_a_vector_equals_gymnasiums_whatever_form_each_result_takes(shape):
    make = functools.partial(Varied, shape)
    plain = gymnasium.vector.SyncVectorEnv([make] * 3)
    with spotter.make_vec(make, 3) as ours:
        assert_same(ours.reset(seed=1), plain.reset(seed=1))
        plain.action_space.seed(0)
        for _ in range(100):
            actions = plain.action_space.sample()
            batch = ours.step(actions)
            assert_same(batch, plain.step(actions))
            assert all(each.flags.carray for each in batch[:4])


def test_a_vector_without_autoreset_refuses_to_step_an_ended_episode():
    with spotter.make_vec(functools.partial(Varied, (3,)), 2, autoreset_mode="Disabled") as envs:
        envs.reset()
        assert [envs.step(np.array([1, 1]))[2].all() for _ in range(3)] == [False, False, True]
        with pytest.raises(spotter.UsageError, match="in no episode"):
            envs.step(np.array([1, 1]))


def interrupt_at_line(number, function):
    """Returns whether `function` ran that many of Spotter's lines, and so was interrupted."""
    lines = itertools.count()

    def trace(frame, event, _):
        if event == "line" and next(lines) == number:
            raise KeyboardInterrupt
        return trace if "gym_spotter" in frame.f_code.co_filename else None

    sys.settrace(trace)
    try:
        function()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(None)
    return False


# Action 1 gives a plain result, and action 5 needs a pickle.
@pytest.mark.parametrize("action", [1, 5])
def test_no_interrupt_makes_a_vector_step_past_the_end_of_an_episode(action):
    actions = np.array([action, action])
    with spotter.make_vec(functools.partial(Varied, (3,)), 2) as envs:
        for line in range(1000):
            envs.reset()
            envs.step(actions), envs.step(actions)
            if not interrupt_at_line(line, lambda: envs.step(actions)):
                break
            envs.step(actions)
            assert max(envs.get_attr("steps")) <= 3, line
        assert 50 < line < 999


def test_an_array_of_tuple_actions_is_split_as_gymnasium_splits_it():
    class Pairs(Fragile):
        action_space = gymnasium.spaces.Tuple([gymnasium.spaces.Discrete(5)] * 2)

        def step(self, action):
            return np.array([*action, 0.0]), 0.0, False, False, {}

    with spotter.make_vec(Pairs, 2) as envs:
        envs.reset()
        assert envs.step(np.array([[1, 2], [3, 4]]))[0][:, :2].tolist() == [[1, 3], [2, 4]]


def test_an_exception_in_a_vector_is_logged(caplog):
    with spotter.make_vec("CartPole-v1", 2) as envs:
        envs.reset()
        assert envs.step([0, 7])[3].tolist() == [False, True]
    assert re.search("environment 1 has failed.*AssertionError", caplog.text)


def test_private_attributes_and_the_generator_are_the_simulators():
    with spotter.isolate("Pendulum-v1") as env:
        with pytest.raises(spotter.UsageError, match="would not reach"):
            env._max_episode_steps = 5
        starts = []
        for _ in range(2):
            env.np_random = np.random.default_rng(1)
            starts.append(env.reset()[0])
        assert_same(*starts)
        env.reset(seed=7)
        assert env.get_wrapper_attr("np_random_seed") == 7


def test_gymnasiums_habits_get_advice():
    with pytest.raises(spotter.UsageError, match=r"isolate\('CartPole-v1'\)"):
        spotter.make("CartPole-v1")
    with pytest.raises(spotter.UsageError, match="num_envs="):
        spotter.make_vec([Fragile, Fragile])


def test_a_vector_keeps_its_own_copy_of_the_last_observations():
    with spotter.make_vec("CartPole-v1", 2) as envs:
        envs.reset(seed=0)
        observations = envs.step(np.array([0, 1]))[0]
        second = observations[1].copy()
        observations[:] = 0
        assert_same(envs.reset(options={"reset_mask": np.array([True, False])})[0][1], second)


def test_a_vector_saves_its_state_between_windows(monkeypatch, caplog):
    monkeypatch.setattr(_window, "MOST_ACTIONS", 25)
    with spotter.make_vec("CartPole-v1", 1) as envs:
        envs.reset(seed=0)
        for _ in range(300):
            envs.step(np.array([0]))
        kill(envs.get_attr("pid")[0])
        envs.step(np.array([0]))
    assert int(re.search(r"replaying (\d+) action", caplog.text)[1]) < 50


@pytest.mark.parametrize(("size", "spins"), [(1, False), (2, True), (3, False)])
def test_the_services_of_a_vector_spin_only_if_each_has_a_cpu(size, spins):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs")
    variables = {"SPOTTER_CPUS": "2", "SPOTTER_SPIN": "inherited"}
    make = functools.partial(Fragile, lambda: "SPOTTER_SPIN" in os.environ)
    with spotter.make_vec(make, size, variables=variables) as envs:
        assert envs.reset()[0][:, 2].tolist() == [spins] * size


def test_the_environments_of_a_vector_draw_different_global_numbers():
    with spotter.make_vec(Fragile, 3, noise=lambda: np.random.random()) as envs:
        assert len(set(envs.reset()[0][:, 2])) == 3


def test_it_works_where_every_python_process_has_a_thread(tmp_path):
    code = "import signal, threading; threading.Thread(target=signal.pause, daemon=True).start()"
    (tmp_path / "sitecustomize.py").write_text(code)
    path = f"{tmp_path}:{os.environ['PYTHONPATH']}"
    with spotter.isolate(Fragile, variables={"PYTHONPATH": path}) as env:
        assert env.reset()[0][0] == 1


def test_a_crash_in_a_vector_truncates_only_its_own_episode():
    with spotter.make_vec(Fragile, 2) as envs:
        envs.reset()
        _, _, _, truncated, info = envs.step([0, 1])
        assert (truncated.tolist(), info["error"][1].cause) == ([False, True], "CRASHED")
        assert envs.step([0, 0])[0][:, :2].tolist() == [[1, 2], [2, 0]]


def test_gymnasiums_own_vector_takes_isolated_environments():
    with spotter.isolate("CartPole-v1") as env:
        envs = gymnasium.make_vec(env.spec, 2, "sync")
    assert envs.reset(seed=0)[0].shape == (2, 4)
    assert len(set(envs.get_attr("pid"))) == 2
    envs.close()
