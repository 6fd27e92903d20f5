"""Spotter with the real PyTorch, RLlib and CompilerGym. Run these with `.ci/run clients`."""

import os
import re
import signal
import socket
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import psutil
import pytest

import gym_spotter as spotter

CHECKOUT = Path(__file__).parents[2]
OLD_PYTHON = Path(os.environ["OLD_PYTHON"])
THEIRS = OLD_PYTHON.parents[1] / "lib/python3.10/site-packages/compiler_gym"
NO_DEVICE = {"LD_LIBRARY_PATH": os.environ["FAKE_DRIVER"], "FAKE_CUDA": "100"}

THEIR_CLIENT = """
import pathlib, sys, compiler_gym
service = pathlib.Path(sys.argv[1])
with compiler_gym.make("loop_tool-v0", service=service, benchmark="loop_tool-cpu-v0/1024") as env:
    print(env.reset().tolist())
    for name in ["toggle_mode", "up", "toggle_mode", "up"]:
        observation, reward, done, info = env.step(env.action_space[name])
        assert not done and isinstance(reward, float), info
    with env.fork() as fork:
        print(observation.tolist(), fork.observation["loop_tree"] == env.observation["loop_tree"])
"""


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    # CompilerGym's services listen on every interface, and its client downloads.
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Run these through .ci/run."
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)


def their_service(name):
    return [OLD_PYTHON, THEIRS / f"envs/{name}/service/compiler_gym-{name}-service"]


def test_ppo_beats_a_random_policy():
    example = CHECKOUT / "examples/ppo.py"
    assert len(example.read_text().splitlines()) < 50
    output = subprocess.check_output([sys.executable, example], text=True)
    print(output)
    random, learned = map(float, re.findall(r"-?\d+\.\d+", output))
    assert learned > random + 0.2


def test_rllib_trains_through_a_killed_service(monkeypatch):
    import gymnasium
    import ray
    from ray.rllib.algorithms.ppo import PPOConfig
    from ray.tune import register_env

    def make(_):
        env = spotter.make("llvm-autophase-ic-v0", benchmark="builtin-v0/crc")
        space = gymnasium.spaces.Box(0, np.inf, env.observation_space.shape)
        scale = lambda counts: np.log1p(counts, dtype=np.float32)  # noqa: E731
        return gymnasium.wrappers.TimeLimit(
            gymnasium.wrappers.TransformObservation(env, scale, space), 30
        )

    def ask(name):
        def read(runner):
            return runner.env.unwrapped.envs[0].get_wrapper_attr(name)

        [value] = algorithm.env_runner_group.foreach_env_runner(read, local_env_runner=False)
        return value

    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    register_env("llvm", make)
    ray.init(
        num_cpus=2,
        include_dashboard=False,
        object_store_memory=200 << 20,
        _node_ip_address="127.0.0.1",
    )
    try:
        config = PPOConfig().environment("llvm").env_runners(num_env_runners=1)
        algorithm = config.training(
            train_batch_size_per_learner=100, minibatch_size=50, num_epochs=2
        ).build_algo()
        algorithm.train()
        # An iteration of 100 steps stops inside an episode of 30.
        assert ask("actions")
        os.kill(ask("pid"), signal.SIGKILL)
        for _ in range(2):
            result = algorithm.train()
        assert ask("recoveries") == 1
        assert result["env_runners"]["num_env_steps_sampled_lifetime"] == 300
        assert result["env_runners"]["episode_len_min"] == 30
        assert result["fault_tolerance"]["num_remote_worker_restarts"] == 0
        service = psutil.Process(ask("pid"))
        directory = Path(service.cmdline()[-1].partition("=")[2])
        processes = [service, service.parent()]
    finally:
        ray.shutdown()
    assert psutil.wait_procs(processes, 120)[1] == []
    assert not directory.exists()


def test_it_imports_after_pytorch_grpcio_and_protobuf():
    code = """
import torch, grpc, google.protobuf.any_pb2, gym_spotter as spotter
with spotter.make("llvm-autophase-ic-v0") as env:
    env.reset()
    print(torch.from_numpy(env.step(torch.tensor(3))[0]).shape)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "torch.Size([56])\n"


def test_their_client_launches_and_steps_our_loop_tool():
    service = Path(spotter.__file__).with_name("_bundle") / "libexec/spotter/loop_tool-service"
    output = subprocess.check_output([OLD_PYTHON, "-c", THEIR_CLIENT, service], text=True)
    assert output.splitlines()[-2:] == ["[0, 1024, 0]", "[1, 2, 0] True"]


def test_we_run_their_gcc_service(tmp_path):
    (tmp_path / "f.c").write_text("int f(int x) { int y = x; y *= 2; return y + 1; }\n")
    gcc = OLD_PYTHON.with_name("x86_64-conda-linux-gnu-gcc")
    options = {"command": their_service("gcc"), "variables": {"CC": gcc}, "device": "cpu"}
    with spotter.make(**options, benchmark="f.c", start_timeout=300) as env:
        env.reset()
        assert env.reward_space == "obj_size"
        assert env.step("-Os")[1] > 0
        spaces = env.observation.spaces
        # It declares each choice from 0, and sends -1 for one that is left out.
        assert [name for name in spaces if env.observation[name] not in spaces[name]] == ["choices"]
        assert (spaces["choices"][1].low, env.observation["choices"][1]) == (0, -1)


def test_their_loop_tool_dies_of_a_driver_with_no_device_and_runs_under_us(tmp_path):
    command = [*their_service("loop_tool"), f"--working_dir={tmp_path}"]
    alone = subprocess.run(
        command, env=os.environ | NO_DEVICE, capture_output=True, timeout=120, check=False
    )
    assert alone.returncode != 0

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        env = spotter.make(
            command=their_service("loop_tool"),
            variables=NO_DEVICE,
            benchmark="loop_tool-cpu-v0/1024",
            observation_space="action_state",
        )
    with env:
        assert [each.category for each in caught] == [spotter.FallbackWarning]
        assert "CUDA_ERROR_NO_DEVICE" in env.placement.fallback_reason
        assert env.reset()[0].tolist() == [0, 1024, 0]
        assert env.multistep(["toggle_mode", "up"])[0].tolist() == [1, 1, 0]
        assert env.observation["flops"] > 0
