import dataclasses
import json
import pickle
import shutil
from pathlib import Path

import pytest
from conftest import Doubled, needs

import gym_spotter as spotter

SAMPLE = Path(__file__).with_name("state_v1.json")
SAMPLE_2 = Path(__file__).with_name("state_v2.json")
NEW_IN_VERSION_3 = {"version": 3, "seed": None, "options": []}


def test_a_saved_state_needs_nothing_but_its_file(env, faulty, tmp_path):
    (tmp_path / "program").write_bytes(b"text")
    env.reset(benchmark=tmp_path / "program")
    env.step("add")
    env.send_param("increment", 10)
    env.step("narrow")
    env.step(1)
    env.state.save(tmp_path / "state.json")
    (tmp_path / "program").unlink()

    state = spotter.State.load(tmp_path / "state.json")
    assert state == env.state
    assert (state.actions, state.reward) == (["add", "narrow", "add"], 11)
    with spotter.make(**faulty) as other:
        assert other.apply(state) == (11, {})
        assert other.observation["program"] == "text"
        assert other.state == state


def test_version_1_opens_whole(env):
    state = spotter.State.load(SAMPLE)
    assert state.benchmark.headers == (("/src/a.h", b"\xff"),)
    assert env.apply(state)[0] == state.reward == 4
    # The sample has no seed, so its episode has drawn one.
    assert state.seed is None and isinstance(env.state.seed, int)
    of_episode = {"compiler": "faulty 1.0", "seed": env.state.seed}
    upgraded = json.loads(SAMPLE.read_text()) | NEW_IN_VERSION_3 | of_episode
    assert json.loads(env.state.to_json()) == upgraded


@needs("clang-14")
@needs("clang-19")
def test_version_2_opens_whole_and_names_another_compiler(caplog):
    state = spotter.State.load(SAMPLE_2)
    upgraded = json.loads(SAMPLE_2.read_text()) | NEW_IN_VERSION_3
    assert json.loads(state.to_json()) == upgraded
    with spotter.make("llvm-v0", compiler=14) as env:
        assert "printed 42 bytes" in env.validate(state).checks[-1]
        assert not caplog.text
    with spotter.make("llvm-v0", compiler=19) as env:
        env.apply(state)
        assert "made with LLVM 14, and this environment has LLVM 19" in caplog.text
        [problem] = env.validate(dataclasses.replace(state, reward=-1)).problems
        assert "made with LLVM 14" in problem


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_state_opens_as_an_editor_may_save_it(encoding):
    text = SAMPLE.read_text().replace("\n", "\r\n").encode(encoding)
    assert spotter.State.from_json(text) == spotter.State.load(SAMPLE)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"version": 1', '"version": 4', "needs a newer gym-spotter"),
        ('"spotter-state"', '"other"', '"format" is not'),
        ('"steps"', '"stops"', '"steps" is missing'),
        ('"add"', "null", "an action is not"),
        ('"add"', '{"int64_tensor": {"shape": [99999999], "value": [1]}}', "the action is"),
        ('"/w=="', '"!"', "base64"),
        ("{", "", "cannot read"),
    ],
)
def test_a_damaged_state_is_refused_with_the_reason(old, new, complaint):
    with pytest.raises(spotter.UsageError, match=complaint):
        spotter.State.from_json(SAMPLE.read_text().replace(old, new))


def test_a_failed_save_names_the_file_and_leaves_nothing(env, tmp_path):
    (tmp_path / "out/taken").mkdir(parents=True)
    with pytest.raises(IsADirectoryError, match="taken"):
        env.state.save(tmp_path / "out/taken")
    assert [each.name for each in (tmp_path / "out").iterdir()] == ["taken"]


def test_a_kept_parameter_is_not_applied_twice(env):
    env.send_param("increment", 2, resend_on_reset=True)
    env.reset()
    env.step("add")
    state = env.state
    env.apply(state)
    assert env.state == state


def test_validation_compares_the_reward_and_leaves_the_episode(env):
    env.step("add")
    state = env.state
    env.step("add")
    assert env.validate(state).checks == ("the actions can be taken", "the reward is 1")
    wrong = env.validate(dataclasses.replace(state, reward=5))
    assert not wrong
    assert wrong.problems == ("the reward is 1, and was 5",)
    assert "refuse" in env.validate(dataclasses.replace(state, steps=[["refuse"]])).problems[0]
    assert env.observation["count"] == 2


class PerCall(spotter.Reward):
    def update(self, actions, observations, observation_view):
        return 10 + sum(actions)


def test_a_reward_that_is_no_difference_is_replayed_call_by_call(env):
    env.reset(reward_space=PerCall("per_call"))
    rewards = [env.step("noop")[1], env.multistep([0, "noop"])[1], env.step(0)[1]]
    assert rewards == [11, 11, 10]
    state = env.state
    assert env.validate(state).checks[-1] == "the reward is 32"
    env.apply(state)
    with pickle.loads(pickle.dumps(env)) as twin:
        assert env.state == twin.state == state


@needs("clang")
def test_validation_runs_a_real_program():
    with spotter.make("llvm-ic-v0") as env:
        env.reset()
        env.multistep(["-mem2reg", "instcombine"])
        assert env.validate().checks[-1].startswith("PASS")


def test_a_pickle_carries_the_episode_its_parameters_and_its_reward(faulty):
    with spotter.make(**faulty, reward_space=Doubled(), on_failure="truncate") as env:
        env.reset(seed=1)
        env.step("add")
        env.send_param("increment", 3, resend_on_reset=True)
        env.step("add")
        with pickle.loads(pickle.dumps(env)) as twin:
            assert twin.pid != env.pid
            assert twin.state == env.state
            assert twin.np_random.random() == env.np_random.random()
            assert twin.step("add")[:2] == (7, 6)
            assert twin.step("refuse")[3]
            twin.reset()
            assert twin.step("add")[0] == 3


@needs("gcc")
@pytest.mark.parametrize("sent_by_reset", [False, True])
def test_a_pickle_rewards_a_kept_parameter_as_its_original_does(sent_by_reset):
    with spotter.make("gcc-v0") as env:
        env.reset()
        gain = env.step("-Os")[1]
        choices = ",".join(map(str, env.observation["choices"]))
        env.reset()
        env.send_param("choices", choices, resend_on_reset=True)
        if sent_by_reset:
            env.reset()
        with pickle.loads(pickle.dumps(env)) as twin:
            assert twin.step("-Os")[1] == env.step("-Os")[1] == (0 if sent_by_reset else gain)


def test_an_environment_pickles_before_its_first_episode(faulty):
    with spotter.make(**faulty, action_space="risky") as env:
        env.send_param("increment", 3, resend_on_reset=True)
        with pickle.loads(pickle.dumps(env)) as twin:
            twin.reset()
            assert (twin.step(0)[0], twin.action_space.n) == (3, 3)


def test_a_pickle_that_replays_differently_is_an_error(env):
    env.reset(action_space="long")
    env.step("pid")
    with pytest.raises(spotter.ServiceError) as caught:
        pickle.loads(pickle.dumps(env))
    assert caught.value.cause == "REPLAY_DIVERGED"


@pytest.mark.parametrize(
    "name",
    [pytest.param("gcc-v0", marks=needs("gcc")), pytest.param("llvm-v0", marks=needs("clang"))],
)
def test_headers_can_travel_with_a_benchmark(name, tmp_path, monkeypatch):
    project = tmp_path / "my project"
    for path, text in {
        "src/main.c": '#include <stdio.h>\n#include "../common/a.h"\n'
        "int main(void) { return puts(__FILE__) + A + C; }\n",
        "common/a.h": '#pragma once\n#include "a.h"\n#include <lib/b.h>\n#define A B\n',
        "include/lib/b.h": "#define B 1\n",
        "build/forced.h": "#define C D\n",
        "include/searched.h": "#define D 2\n",
    }.items():
        (project / path).parent.mkdir(parents=True, exist_ok=True)
        (project / path).write_text(text)
    (project / "build/empty").mkdir()
    monkeypatch.chdir(project / "build")
    flags = "-I empty/../../include -include forced.h -include searched.h"
    benchmark = spotter.Benchmark.from_file("../src/main.c", flags)
    monkeypatch.chdir(tmp_path)
    packed = benchmark.with_headers()
    assert len(packed.headers) == 4
    with spotter.make(name, observation_space="code_size") as env:
        size, _ = env.reset(benchmark=benchmark)
        assert env.state.benchmark == packed
    shutil.rmtree(project)
    with spotter.make(name, observation_space="code_size") as env:
        assert env.reset(benchmark=packed)[0] == size
        assert env.state.benchmark == packed
        with pytest.raises(spotter.RejectedError, match=r"\.h"):
            env.reset(benchmark=benchmark)


@needs("gcc")
def test_headers_that_cannot_be_listed_draw_a_warning(tmp_path, caplog):
    (tmp_path / "a.c").write_text("#include\n")
    spotter.Benchmark.from_file(tmp_path / "a.c").with_headers()
    assert "a.c may lack some of its headers" in caplog.text
    assert "FILENAME" in caplog.text


@needs("gcc")
def test_a_header_that_did_not_travel_is_looked_for_where_it_was(tmp_path):
    (tmp_path / "a.c").write_text('#include "a.h"\n#include NAME\nint f(void) { return B; }\n')
    (tmp_path / "a.h").write_text('#define NAME "b.h"\n')
    (tmp_path / "b.h").write_text("#define B 1\n")
    with spotter.make("gcc-v0", benchmark=tmp_path / "a.c") as env:
        env.reset()
        env.step("-Os")
        state = env.state
        assert [Path(path).name for path, _ in state.benchmark.headers] == ["a.h", "b.h"]
        # Older releases stored states that lack the header which a macro names.
        older = dataclasses.replace(state.benchmark, headers=state.benchmark.headers[:1])
        assert env.validate(dataclasses.replace(state, benchmark=older))
