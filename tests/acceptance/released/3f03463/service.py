"""This program was written against release 3f03463. Never edit it to fit a later release.

It is a service that overrides all that a Session can. Its state is one number, which starts at 1
plus the size of the benchmark's program. host.py and samples.py drive it.
"""

import copy
import os
import sys
from typing import ClassVar

import numpy as np

import gym_spotter as spotter
from gym_spotter.spaces import AnyOf, Array, NamedDiscrete, Scalar, Text


class Counter(spotter.Session):
    action_spaces: ClassVar = {
        "default": NamedDiscrete(["add", "double", "exit", "noop", "widen", "end"]),
        "short": NamedDiscrete(["add"]),
    }
    observation_spaces: ClassVar = {
        "value": Scalar(int, low=0),
        "half": Scalar(dtype=float),
        "start": Text(min_length=1, max_length=1000),
        "digits": Array(Scalar(np.int64, 0, 9)),
        "either": AnyOf(Scalar(int), Text()),
    }
    nondeterministic = ("half",)
    compiler_version = "counter 1"

    def start(self):
        assert self.working_dir.is_dir()
        self.value = 1 + len(self.benchmark.program or b"")
        self.increment = 1

    def apply(self, action):
        if action == "add":
            self.value += self.increment
        elif action in ("double", "twice"):
            self.value *= 2
        elif action == "exit":
            os.write(1, b"out\n")
            os.write(2, b"told to exit\n")
            os._exit(self.value)
        elif action == "widen":
            return spotter.ActionResult(new_action_space=NamedDiscrete(["add", "twice"]))
        else:
            return spotter.ActionResult(end_of_session=action == "end", had_no_effect=True)
        return None

    def observe(self, name):
        device = "cuda" if self.on_cuda else "cpu"
        return {
            "value": self.value,
            "half": self.value / 2,
            "start": f"{self.action_space_name} {device} {self.benchmark.uri}",
            "digits": np.array([int(digit) for digit in str(self.value)]),
            "either": "text",
        }[name]

    def fork(self):
        return copy.deepcopy(self)

    def state_digest(self):
        return str(self.value)

    def handle_parameter(self, key, value):
        if key != "increment":
            return None
        self.increment = int(value)
        return f"by {value}"


if __name__ == "__main__":
    Counter.serve(sys.argv)
