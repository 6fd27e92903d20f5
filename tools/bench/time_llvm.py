"""One contestant of compare_llvm.py. It answers each line of JSON on its input with another.

Usage: time_llvm.py spotter|compiler_gym PROGRAM, or time_llvm.py passes PROGRAM LIBLLVM
"""

import ctypes
import json
import sys
import time
from pathlib import Path
from typing import Any


class Client:
    """An environment of Spotter's or CompilerGym's. Each timing is in seconds."""

    def __init__(self, name: str, program: Path) -> None:
        self.is_ours = name == "spotter"
        self.env: Any
        if self.is_ours:
            import gym_spotter

            self.env = gym_spotter.make("llvm-v0", benchmark=program)
        else:
            import compiler_gym
            from compiler_gym.datasets import Benchmark

            benchmark = Benchmark.from_file(f"benchmark://timed-v0/{program.stem}", program)
            self.env = compiler_gym.make("llvm-v0", benchmark=benchmark).unwrapped

    def flags(self) -> list[str]:
        return list(self.env.action_space.flags)

    def reset(self, observation: str | None, reward: str | None) -> None:
        if self.is_ours:
            self.env.reset(observation_space=observation, reward_space=reward)
        else:
            self.env.observation_space, self.env.reward_space = observation, reward
            self.env.reset()

    def time_episode(self, flags: list[str]) -> float | None:
        """Returns None if a step fails, which CompilerGym reports as the end of the episode."""
        self.reset("Autophase", None)
        actions = [self.env.action_space[flag] for flag in flags]
        start = time.perf_counter()
        for action in actions:
            if self.env.step(action)[2]:
                return None
        return time.perf_counter() - start

    def time_greedy_round(self, flags: list[str]) -> float:
        """Tries each action in a fork, and then takes the best."""
        actions, rewards = [self.env.action_space[flag] for flag in flags], []
        start = time.perf_counter()
        for action in actions:
            with self.env.fork() as fork:
                rewards.append(fork.step(action)[1] or 0)
        self.env.step(actions[rewards.index(max(rewards))])
        return time.perf_counter() - start

    def close(self) -> None:
        self.env.close()


class PassesAlone:
    """Runs passes through LLVM's C API, with nothing else to do."""

    def __init__(self, program: Path, library: str) -> None:
        self.bitcode = program.read_bytes()
        self.llvm = ctypes.CDLL(library)
        for part in ("TargetInfo", "Target", "TargetMC"):
            self.call(f"InitializeX86{part}")

    def call(self, name: str, *arguments: object) -> ctypes.c_void_p:
        function = getattr(self.llvm, f"LLVM{name}")
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*arguments))

    def time_episode(self, pipelines: list[str]) -> float:
        call = self.call
        module, target, message = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
        context = call("ContextCreate")
        call("ContextSetDiscardValueNames", context, 1)
        size = ctypes.c_size_t(len(self.bitcode))
        buffer = call("CreateMemoryBufferWithMemoryRangeCopy", self.bitcode, size, b"timed")
        call("ParseIRInContext", context, buffer, ctypes.byref(module), ctypes.byref(message))
        triple = call("GetTarget", module)
        call("GetTargetFromTriple", triple, ctypes.byref(target), ctypes.byref(message))
        machine = call("CreateTargetMachine", target, triple, b"", b"", 0, 0, 0)
        options = call("CreatePassBuilderOptions")
        start = time.perf_counter()
        for pipeline in pipelines:
            error = call("RunPasses", module, f"module({pipeline})".encode(), machine, options)
            assert not error, pipeline
        seconds = time.perf_counter() - start
        call("ContextDispose", context)
        return seconds


def main() -> None:
    name, program = sys.argv[1], Path(sys.argv[2])
    contestant = PassesAlone(program, sys.argv[3]) if name == "passes" else Client(name, program)
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(contestant, method)(*arguments)), flush=True)
    if isinstance(contestant, Client):
        contestant.close()


if __name__ == "__main__":
    main()
