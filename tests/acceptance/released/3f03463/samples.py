"""This program was written against release 3f03463. Never edit it to fit a later release.

    samples.py make    stored the files in samples/, when that release ran it
    samples.py open    checks that the saved states and pickles among them open whole, and replay

Both need service.py on PATH as `counter`. samples/report_v1.json and samples/state_v1.json are the
examples that the release's manual linked to.
"""

import contextlib
import dataclasses
import json
import pickle
import shutil
import sys
from pathlib import Path

import gymnasium

import gym_spotter as spotter
from gym_spotter.wrappers import CycleOverBenchmarks, RestrictActions

SAMPLES = Path(__file__).with_name("samples")
BENCHMARK = spotter.Benchmark(
    "file:///project/main.c?crc32c=0", b"int a;\n", (("/project/a.h", b"\xff"),)
)
COUNTER = {"command": ["counter"], "directory": "/", "device": "cpu", "cpus": 1}
LOOP_TOOL = {"device": "cpu", "cpus": 1, "benchmark": "loop_tool-cpu-v0/64"}
SIZES = [f"benchmark://loop_tool-cpu-v0/{size}" for size in (8, 16, 32)]


class Updates(spotter.Reward):
    """Its value is the count of its updates, which a replay of the actions would not give back."""

    def reset(self, benchmark, observation_view):
        self.count = 0

    def update(self, actions, observations, observation_view):
        self.count += 1
        return self.count


def store(name, value):
    (SAMPLES / f"{name}.pickle").write_bytes(pickle.dumps(value))


def load(name):
    return pickle.loads((SAMPLES / f"{name}.pickle").read_bytes())


def plain(value):
    """Returns the type and the public fields of an error or a result, as JSON would hold them."""
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, BaseException) or dataclasses.is_dataclass(value):
        names = [name for name in vars(value) if not name.startswith("_")]
        return {"type": type(value).__name__} | {name: plain(vars(value)[name]) for name in names}
    return dict(value) if isinstance(value, spotter.HostReport) else value


def assert_has(value, expected):
    """Checks `value` against what `plain` gave when it was stored. It may have gained fields."""
    if isinstance(expected, list):
        for item, expected_item in zip(value, expected, strict=True):
            assert_has(item, expected_item)
    elif isinstance(expected, dict) and "type" in expected:
        assert isinstance(value, getattr(spotter, expected["type"])), (value, expected["type"])
        for name in expected.keys() - {"type"}:
            assert_has(getattr(value, name), expected[name])
    else:
        assert plain(value) == expected, (value, expected)


def make():
    errors = []

    @contextlib.contextmanager
    def failing():
        try:
            yield
        except spotter.ServiceError as error:
            errors.append(error)

    options = {"benchmark": BENCHMARK, "observation_space": "value", "maximize": "value"}
    with spotter.make(on_failure="truncate", crash_reports=False, **options, **COUNTER) as env:
        env.send_param("increment", 3, resend_on_reset=True)
        env.reset(seed=5)
        env.action_space.seed(6)
        env.multistep(["add", "double"])
        env.send_param("increment", 5)
        env.step("add")
        store("env", env)
        env.state.save(SAMPLES / "state.json")
        results = [env.state, env.validate(), env.benchmark, env.placement]
        errors.append(env.step("exit")[4]["error"])
        with failing():
            env.step("none")
        with failing():
            env.send_param("none", 1)
    with failing():
        spotter.make(**COUNTER | {"command": ["/project/none"]}, crash_reports=False)

    with spotter.make(**options, **COUNTER) as env:
        env.reset()
        env.send_param("increment", 3)
        with failing():
            env.multistep(["add", "double", "exit"])
        shutil.copy(Path(errors.pop().report, "report.json"), SAMPLES / "report.json")

    with spotter.make("loop_tool-v0", reward_space=Updates("updates"), **LOOP_TOOL) as env:
        store("env_before_reset", env)
        env.reset(action_space="split")
        env.step("toggle_mode")
        env.multistep(["up", "split"])
        store("env_with_reward", env)

    env = spotter.make("loop_tool-v0", reward_space=None, **LOOP_TOOL)
    env = RestrictActions(CycleOverBenchmarks(env, SIZES), ["up", "toggle_mode"])
    with gymnasium.wrappers.TimeLimit(env, 2) as env:
        env.reset()
        env.step(1)
        store("wrappers", env)

    tuned = spotter.tune("loop_tool-v0", steps=3, seed=1, progress=False, **LOOP_TOOL)
    results += [tuned, spotter.TuneInterrupted(tuned), spotter.ActionResult(True, True)]
    results.append(spotter.Progress(0.5, 2, 3.0, 4.0))
    store("errors_and_results", errors + results)
    expected = json.dumps(plain(errors + results), indent=1)
    (SAMPLES / "errors_and_results.json").write_text(expected + "\n")


def open_states(env):
    state = spotter.State.load(SAMPLES / "state.json")
    assert (state.benchmark, state.action_space) == (BENCHMARK, "default")
    assert (state.reward_space, state.reward) == ("value", 19)
    assert state.steps == [("increment", "3"), ["add", "double"], ("increment", "5"), ["add"]]
    assert (state.steps[2].key, state.steps[2].value) == ("increment", "5")
    assert env.apply(state)[0] == 27 and env.validate(state)

    state = spotter.State.from_json((SAMPLES / "state_v1.json").read_text())
    assert state.steps == [["add", "noop"], ("increment", "3"), ["add"]]
    assert (state.action_space, state.reward_space, state.reward) == ("risky", "count", 4)
    assert state.benchmark.program == b"int main;\n"
    assert state.benchmark.headers == (("/src/a.h", b"\xff"),)


def open_samples():
    with load("env") as env:
        assert (env.actions, env.episode_reward) == (["add", "double", "add"], 19)
        assert (env.benchmark, env.placement.threads) == (BENCHMARK, 1)
        assert env.np_random_seed == 5 and env.spec.kwargs["command"] == ["counter"]
        assert env.np_random.random() == gymnasium.utils.seeding.np_random(5)[0].random()
        assert (
            env.action_space.np_random.random() == gymnasium.utils.seeding.np_random(6)[0].random()
        )
        # The increment is 5 in this episode, and the kept value of 3 comes back in the next.
        assert env.step("add")[:2] == (32, 5)
        assert env.reset()[0] == 8 and env.step("add")[0] == 11
        open_states(env)
        env.reset()
        # The environment was made with on_failure="truncate", so this step does not raise.
        assert env.step("exit")[4]["error"].exit_code == 8

    with load("env_before_reset") as env:
        assert env.reset()[0].tolist() == [0, 64, 0] and env.step("up")[1] == 1

    with load("env_with_reward") as env:
        assert (env.actions, env.episode_reward) == (["toggle_mode", "up", "split"], 3)
        assert (env.reward_space, env.reward.spaces["updates"].count) == ("updates", 2)
        assert env.step("split")[1] == 3 and env.episode_reward == 6

    with load("wrappers") as env:
        assert env.action_space.names == ("up", "toggle_mode")
        observation, _, _, truncated, _ = env.step(0)
        assert observation.tolist() == [1, 1, 0] and truncated
        assert [env.reset()[0][1] for _ in SIZES] == [16, 32, 8]

    values = load("errors_and_results")
    assert_has(values, json.loads((SAMPLES / "errors_and_results.json").read_text()))
    for value in values:
        assert getattr(value, "summary", "") in str(value) and repr(value)
    print("ok")


if __name__ == "__main__":
    {"make": make, "open": open_samples}[sys.argv[1]]()
