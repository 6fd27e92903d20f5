"""Times one client, and prints its samples as JSON. compare_clients.py runs this.

Usage: time_client.py spotter|compiler_gym IDLE_SERVICE COMPILER_GYM_DIRECTORY
"""

import functools
import json
import random
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

ENVIRONMENTS = 8
PASSES = ["-mem2reg", "-instcombine", "-simplifycfg", "-gvn", "-dce", "-reg2mem", "-sroa", "-licm"]


def make_ours(service: Path, observation: str, program: Path | None = None) -> Any:
    import gym_spotter

    options: Any = {"benchmark": program} if program else {}
    return gym_spotter.make(
        command=[service], observation_space=observation, reward_space=None, **options
    )


def make_theirs(service: Path, observation: str, program: Path | None = None) -> Any:
    from compiler_gym.datasets import Benchmark
    from compiler_gym.service.client_service_compiler_env import ClientServiceCompilerEnv

    contents = program.read_bytes() if program else b"nothing"
    benchmark = Benchmark.from_file_contents("benchmark://timed-v0/0", contents)
    return ClientServiceCompilerEnv(service, benchmark=benchmark, observation_space=observation)


class TheirsForGymnasium(gymnasium.Env[Any, Any]):
    def __init__(self, service: Path) -> None:
        self.inner = make_theirs(service, "steps")
        self.action_space = gymnasium.spaces.Discrete(2)
        self.observation_space = gymnasium.spaces.Box(0, 1 << 62, (), np.int64)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self.inner.reset(), {}

    def step(self, action: Any) -> Any:
        observation, _, done, info = self.inner.step(int(action))
        return observation, 0.0, done, False, info

    def close(self) -> None:
        self.inner.close()


def make_vector(client: str, service: Path) -> Any:
    if client == "compiler_gym":
        # gRPC does not survive a fork.
        makers = [functools.partial(TheirsForGymnasium, service)] * ENVIRONMENTS
        return gymnasium.vector.AsyncVectorEnv(makers, context="spawn")
    import gym_spotter

    return gym_spotter.make_vec(
        num_envs=ENVIRONMENTS, command=[service], observation_space="steps", reward_space=None
    )


def seconds_for(call: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def main() -> None:
    client, idle, package = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    make = make_ours if client == "spotter" else make_theirs
    llvm = package / "envs/llvm/service/compiler_gym-llvm-service"
    crc32 = package / "third_party/cbench/cbench-v1/crc32.bc"
    samples: dict[str, list[float]] = {}

    def time_episodes(prefix: str, start: Callable[[], Any], actions: list[Any]) -> None:
        # The first start pays for imports and for the CUDA probe.
        start().close()
        for _ in range(8):
            began = time.perf_counter()
            env = start()
            env.reset()
            samples.setdefault(prefix + "make", []).append(time.perf_counter() - began)
            indices = [env.action_space[a] if isinstance(a, str) else a for a in actions]
            samples.setdefault(prefix + "step", []).extend(
                seconds_for(env.step, i) for i in indices
            )
            samples.setdefault(prefix + "close", []).append(seconds_for(env.close))

    time_episodes("", lambda: make(idle, "steps"), [0] * 500)
    passes = random.Random(0).choices(PASSES, k=100)
    time_episodes("llvm ", lambda: make(llvm, "Autophase", crc32), passes)
    envs = make_vector(client, idle)
    envs.reset()
    nothing = np.zeros(ENVIRONMENTS, np.int64)
    samples["vector"] = [seconds_for(envs.step, nothing) / ENVIRONMENTS for _ in range(500)]
    envs.close()
    print(json.dumps(samples))


if __name__ == "__main__":
    main()
