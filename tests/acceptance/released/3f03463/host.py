"""This program was written against release 3f03463. Never edit it to fit a later release.

It is a host that uses the package as its manual shows. It takes the address of a running loop_tool
service, and needs service.py on PATH as `counter`.
"""

import asyncio
import os
import signal
import sys
from pathlib import Path

import gymnasium

import gym_spotter as spotter
from gym_spotter.wrappers import CycleOverBenchmarks, RestrictActions

LOOP_TOOL = {"device": "cpu", "benchmark": "loop_tool-cpu-v0/64"}


class Length(spotter.Reward):
    def reset(self, benchmark, observation_view):
        self.uri = benchmark.uri

    def update(self, actions, observations, observation_view):
        return len(actions) + observations[0] - observation_view["value"]


def error_of(call, *arguments, **keywords):
    try:
        call(*arguments, **keywords)
    except spotter.ServiceError as error:
        return error
    raise AssertionError(f"{call} did not fail")


def run_episodes():
    spotter.register("counter-v0", command=["counter"], gpu_use="never", maximize="value")
    with spotter.make(
        "counter-v0",
        on_failure="raise",
        directory="/",
        variables={"DISPLAY": None},
        log_files=["own.log"],
        benchmark="set-v0/one",
        action_space="default",
        observation_space="value",
        render_mode=None,
        device="cpu",
        gpus=1,
        gpu_memory=0,
        exclusive=False,
        cpus=1,
        pin=False,
        display=False,
        when_full="wait",
        memory_limit=1 << 33,
        transport="auto",
        start_timeout=60,
        call_timeout=60.0,
        stop_grace=30,
        verbose=False,
        crash_reports=False,
        recovery=True,
        max_restarts=5,
        recycle_after=100,
        recycle_above=1 << 33,
    ) as env:
        assert env.send_param("increment", 3, resend_on_reset=True) == "by 3"
        assert env.reset(seed=1) == (1, {})
        *transition, info = env.step("add")
        assert transition == [4, 3, False, False]
        assert not info["action_had_no_effect"] and not info["new_action_space"]
        assert env.multistep([env.action_space["double"], "add"])[:2] == (11, 7)
        assert asyncio.run(env.astep(0))[0] == 14
        assert (env.actions, env.episode_reward) == (["add", "double", "add", "add"], 13)
        assert (env.reward_space, env.reward["value"], env.placement.threads) == ("value", 0, 1)
        assert env.observation["start"] == f"default cpu {env.benchmark.uri}"
        assert env.observation["digits"].tolist() == [1, 4]
        assert (env.observation["half"], env.observation["either"]) == (7, "text")
        spaces = env.observation.spaces
        assert (spaces["start"].min_length, spaces["start"].max_length) == (1, 1000)
        assert 9 in spaces["digits"].element and len(spaces["either"].spaces) == 2

        with env.fork() as fork:
            assert fork.pid == env.pid and fork.step("widen")[4]["new_action_space"]
            assert fork.action_space.names == ("add", "twice") and fork.step("twice")[0] == 28
        os.kill(env.pid, signal.SIGKILL)
        assert env.step("noop")[4]["recovery"] == "verified" and env.recoveries == 1
        assert isinstance(error_of(env.step, "none"), spotter.UsageError)
        assert isinstance(error_of(env.send_params, ("none", 1)), spotter.RejectedError)

        env.state.save("state.json")
        assert env.step("end")[2]
        state = spotter.State.load("state.json")
        assert env.apply(state)[0] == 14 and env.validate(state).problems == ()
        env.reset(options={"action_space": "short"}, reward_space=Length("length", ["value"]))
        assert env.multistep(["add", "add"])[:2] == (7, 2)
        assert env.reward.spaces["length"].uri == "benchmark://set-v0/one"
    assert error_of(env.reset).cause == "CLOSED"
    error = error_of(spotter.make, command=["./none"], device="cpu")
    assert isinstance(error, spotter.ProgramNotFoundError) and error.phase == "SPAWN"


def run_compilers():
    Path("sources").mkdir()
    Path("sources/a.c").write_text('#include "a.h"\nint main(void) { int a = A; return a + B; }\n')
    Path("sources/a.h").write_text("#define A 0\n")
    [benchmark] = spotter.Benchmark.from_directory("sources", cflags="-DB=0")
    assert benchmark == spotter.Benchmark.from_file(Path("sources/a.c"), ["-DB=0"])
    assert [text for _, text in benchmark.with_headers().headers] == [b"#define A 0\n"]
    with gymnasium.make("gym_spotter:llvm-autophase-ic-v0", benchmark=benchmark) as env:
        for space in ("everything", "safe", "PassesAll"):
            assert env.reset(options={"action_space": space})[0].shape == (56,)
        assert env.step("-mem2reg")[1] > 0
    with spotter.make("gcc-v0", benchmark="sources/a.c", cflags="-DB=0", compiler="gcc") as env:
        for space in ("safe", "default"):
            env.reset(action_space=space)
        env.step("-Os")
        assert "-Os" in env.observation["command_line"]


def run_wrappers(address):
    uris = [f"benchmark://loop_tool-cpu-v0/{size}" for size in (8, 16)]
    env = spotter.make(connect=address, observation_space="action_state", reward_space=None)
    env = RestrictActions(CycleOverBenchmarks(env, uris, shuffle=False), ["up", "toggle_mode"])
    assert [env.reset()[0][1] for _ in range(3)] == [8, 16, 8]
    assert env.multistep([1, "up"])[0][0] == 1 and env.actions == ["toggle_mode", "up"]
    assert (env.pid, env.placement.device, env.benchmark.uri) == (0, "UNKNOWN", uris[0])
    assert [benchmark.uri for benchmark in env.env.benchmarks] == uris
    with env, spotter.fork(gymnasium.wrappers.TimeLimit(env, 5)) as fork:
        assert fork.reset()[0][1] == 16


def run_vector():
    options = {"max_episode_steps": 2, "autoreset_mode": "SameStep", "reward_space": None}
    benchmarks = ["loop_tool-cpu-v0/8", "loop_tool-cpu-v0/16"]
    with spotter.make_vec(
        "loop_tool-v0", 2, spares=1, device="cpu", benchmarks=benchmarks, **options
    ) as envs:
        assert envs.reset(seed=0)[0][:, 1].tolist() == [8, 16]
        assert envs.step([0, 0])[1].tolist() == [0, 0]
        assert envs.get_attr("actions") == (["toggle_mode"], ["toggle_mode"])
        envs.send([1], env_id=[1])
        *_, truncated, info = envs.recv(count=1, timeout=60)
        assert truncated.tolist() == [True] and info["env_id"].tolist() == [1]
        assert info["final_obs"][0][0] == 1
        assert len(envs.call("observation", "loop_tree")) == envs.num_envs == 2


def run_jobs():
    seen = []
    search = {"steps": 1, "time": 60, "seed": 7, "jobs": 1, "search": "random"}
    result = spotter.tune("loop_tool-v0", progress=seen.append, **search, **LOOP_TOOL)
    assert (result.metric, result.seed, result.placement.device) == ("flops", 7, "CPU")
    assert result.best >= result.baseline > 0 and seen[-1].done == 1
    assert spotter.TuneInterrupted(result).result is result
    assert "loop_tool-v0" in spotter.doctor()["environments"]


if __name__ == "__main__":
    run_episodes()
    run_compilers()
    run_wrappers(sys.argv[1])
    run_vector()
    run_jobs()
    print("ok")
