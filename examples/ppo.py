"""PPO learns to order LLVM's passes. It needs: pip install stable-baselines3"""

from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.wrappers import TimeLimit, TransformObservation
from stable_baselines3 import PPO

import gym_spotter as spotter
from gym_spotter.wrappers import CycleOverBenchmarks

PROGRAMS = ["calculator", "crc", "queens", "solve", "sort", "squeeze", "tree"]


def make_env() -> gymnasium.Env[Any, Any]:
    # An episode's reward is 1 if it removes as many instructions as -Oz.
    env = spotter.make(
        "llvm-v0", observation_space="Autophase", reward_space="IrInstructionCountOz"
    )
    cycle = CycleOverBenchmarks(env, [f"builtin-v0/{name}" for name in PROGRAMS])
    logarithms = gymnasium.spaces.Box(0, 50, env.observation_space.shape)
    scaled = TransformObservation(cycle, lambda x: np.log1p(x, dtype=np.float32), logarithms)
    return TimeLimit(scaled, max_episode_steps=10)


def mean_reward(env: gymnasium.Env[Any, Any], model: PPO | None, episodes: int = 70) -> float:
    total = 0.0
    for episode in range(episodes):
        observation, _ = env.reset(seed=None if episode else 0)
        over = False
        while not over:
            action = model.predict(observation)[0] if model else env.action_space.sample()
            observation, reward, terminated, truncated, _ = env.step(action)
            total, over = total + float(reward), terminated or truncated
    return total / episodes


torch.set_num_threads(1)
with make_env() as env:
    model = PPO("MlpPolicy", env, n_steps=500, batch_size=100, seed=0, device="cpu")
    print(f"random  {mean_reward(env, None):.3f}")
    model.learn(total_timesteps=20_000)
    print(f"learned {mean_reward(env, model):.3f}")
