"""Times a vector of isolated environments beside Gymnasium's AsyncVectorEnv."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

import gym_spotter

# Many short turns give both vectors the same share of a noisy machine.
ROUNDS, SECONDS = 50, 0.2


class Frames(gymnasium.Env[Any, Any]):
    """Gives Atari's usual stack of frames at no cost, so that only the transport is timed."""

    def __init__(self) -> None:
        self.observation_space = gymnasium.spaces.Box(0, 255, (84, 84, 4), np.uint8)
        self.action_space = gymnasium.spaces.Discrete(4)
        self.frames = np.zeros((84, 84, 4), np.uint8)
        self.steps = 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.steps = 0
        return self.frames, {}

    def step(self, action: Any) -> Any:
        self.steps += 1
        self.frames[0, 0, 0] = self.steps % 256
        return self.frames, 0.0, self.steps == 1000, False, {}


def steps_per_second(envs: gymnasium.vector.VectorEnv[Any, Any, Any]) -> float:
    actions = [envs.action_space.sample() for _ in range(20)]
    steps, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < SECONDS:
        for each in actions:
            envs.step(each)
        steps += len(actions) * envs.num_envs
    return steps / elapsed


def compare(name: str, make: Callable[[], gymnasium.Env[Any, Any]], size: int) -> None:
    vectors = gymnasium.vector.AsyncVectorEnv([make] * size), gym_spotter.make_vec(make, size)
    for envs in vectors:
        envs.reset(seed=0)
    rounds = [[steps_per_second(envs) for envs in vectors] for _ in range(ROUNDS)]
    for envs in vectors:
        envs.close()
    theirs, ours = map(statistics.median, zip(*rounds, strict=True))
    print(f"| {name} | {size} | {theirs:,.0f} | {ours:,.0f} | {ours / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    print("| Environment | Copies | AsyncVectorEnv | Spotter | Times as fast |")
    for size in (2, 4, 8, 16):
        compare("CartPole", lambda: gymnasium.make("CartPole-v1"), size)
        compare("84x84x4 images", Frames, size)
