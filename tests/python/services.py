"""Services in Python, for the tests. The first argument chooses one.

With $PRELUDE, the service runs that code, and then serves as a template.
"""

import copy
import os
import signal
import sys
from typing import ClassVar

import numpy as np
from gymnasium import spaces

import gym_spotter as spotter
from gym_spotter.spaces import AnyOf, Array, NamedDiscrete, Scalar, Text

# A space of each kind, and a value in it.
SAMPLES = {
    "discrete": (spaces.Discrete(3), 2),
    "named": (NamedDiscrete(["a", "b"]), 1),
    "bool": (Scalar(bool), True),
    "int": (Scalar(int, -5, 2**62 + 1), 2**62 + 1),
    "float": (Scalar(np.float32, 0, 1), 0.5),
    "double": (Scalar(float), -1e300),
    "text": (Text(), "naïve\0"),
    "bools": (Array(Scalar(bool)), np.array([True, False])),
    "bytes": (Array(Scalar(np.uint8, 0, 255)), np.array([0, 255], np.uint8)),
    "ints": (Array(Scalar(int, 0, 9), 1, 4), np.array([9, 0])),
    "floats": (Array(Scalar(np.float32)), np.array([], np.float32)),
    "doubles": (Array(Scalar(float)), np.array([np.inf])),
    "bool_box": (spaces.Box(0, 1, (2,), np.bool_), np.array([False, True])),
    "byte_box": (spaces.Box(0, 200, (1, 2), np.uint8), np.array([[7, 200]], np.uint8)),
    "int_box": (spaces.Box(-1, 9, (2, 3), np.int64), np.arange(6).reshape(2, 3)),
    "float_box": (spaces.Box(-1, 1, (2,), np.float32), np.array([-1, 0.25], np.float32)),
    "double_box": (spaces.Box(-np.inf, np.inf, (1,), np.float64), np.array([3.5])),
    "tuple": (spaces.Tuple([Text(), spaces.Discrete(2)]), ("x", 1)),
    "dict": (spaces.Dict({"n": Scalar(int), "s": Text()}), {"n": 4, "s": ""}),
    "sequence": (spaces.Sequence(Text()), ("a", "bc")),
    "union": (AnyOf(Scalar(int), Text()), "seven"),
    "from_minus_one": (spaces.Discrete(3, start=-1), -1),
    "multi_discrete": (spaces.MultiDiscrete([2, 5], start=[0, -1]), np.array([1, -1])),
    "multi_binary": (spaces.MultiBinary([1, 2]), np.array([[0, 1]], np.int8)),
    "int8_box": (spaces.Box(-9, 9, (1,), np.int8), np.array([-9], np.int8)),
    "int32_box": (spaces.Box(-9, 9, (2,), np.int32), np.array([-9, 4], np.int32)),
    "uint16_box": (spaces.Box(0, 65535, (1,), np.uint16), np.array([65535], np.uint16)),
    "half_box": (spaces.Box(-2, 2, (2,), np.float16), np.array([0.1, -2], np.float16)),
    "letters": (spaces.Text(4, min_length=2, charset="abc"), "cab"),
    "unsorted_dict": (
        spaces.Dict([("z", spaces.MultiBinary(1)), ("a", spaces.Discrete(2))]),
        {"z": np.array([1], np.int8), "a": 0},
    ),
    "stacked": (
        spaces.Sequence(spaces.Box(0, 1, (2,)), stack=True),
        np.array([[0, 1], [1, 0]], np.float32),
    ),
    "one_of": (spaces.OneOf([spaces.Discrete(2), spaces.Discrete(9)]), (np.int64(1), 1)),
}


class Echo(spotter.Session):
    """Each observation is its sample, until an action in the space of that name replaces it."""

    action_spaces: ClassVar = {name: each[0] for name, each in SAMPLES.items()}
    observation_spaces = action_spaces

    def start(self):
        self.values = {name: each[1] for name, each in SAMPLES.items()}

    def apply(self, action):
        if self.action_space_name == "named":
            action = SAMPLES["named"][0][action]
        self.values[self.action_space_name] = action

    def observe(self, name):
        return self.values[name]


class Counter(spotter.Session):
    action_spaces: ClassVar = {
        "default": NamedDiscrete(["up", "stop", "oops", "narrow", "abort", "markup"])
    }
    observation_spaces: ClassVar = {
        "count": Scalar(int),
        "program": Text(),
        "wrong": Scalar(int),
        "pid": Scalar(int),
    }

    def start(self):
        self.count = 0

    def apply(self, action):
        self.count += action == "up"
        if action == "oops":
            return {}["missing"]
        if action == "markup":
            print("<script>alert(1)</script>\x1b[2J")
        if action in ("abort", "markup"):
            os.abort()
        narrow = NamedDiscrete(["stop", "up"]) if action == "narrow" else None
        return spotter.ActionResult(end_of_session=action == "stop", new_action_space=narrow)

    def observe(self, name):
        program = (self.benchmark.program or b"").decode()
        return {"count": self.count, "program": program, "wrong": "text", "pid": os.getpid()}[name]

    def fork(self):
        return copy.deepcopy(self)

    def state_digest(self):
        return str(self.count)

    def handle_parameter(self, key, value):
        return value.upper() if key == "shout" else None


class Walk(spotter.Session):
    """A random walk, whose reward is its stride. Its action says how the episode ends."""

    action_spaces: ClassVar = {"default": NamedDiscrete(["go", "terminate", "truncate", "both"])}
    observation_spaces: ClassVar = {"place": Scalar(float)}
    default_observation = "place"

    def start(self):
        self.generator = np.random.default_rng(self.seed)
        self.place = self.options.get("place", 0.0)
        return {"seed": self.seed, "options": self.options}

    def apply(self, action):
        stride = self.generator.random()
        self.place += stride
        return spotter.ActionResult(
            reward=stride,
            terminated=action in ("terminate", "both"),
            truncated=action in ("truncate", "both"),
            info={"stride": stride},
        )

    def observe(self, name):
        return self.place


class NotIndependent(Walk):
    independent_steps = True

    def apply(self, action):
        self.place += 1


class Interpreter(spotter.Session):
    """Its action is Python code, which may set `result`. So may the option `start`."""

    action_spaces: ClassVar = {"code": Text()}
    observation_spaces: ClassVar = {"pid": Scalar(int)}
    nondeterministic = ("pid",)
    default_observation = "pid"

    def start(self):
        self.names = {"os": os, "np": np, "signal": signal, "spotter": spotter, "self": self}
        return {"result": self.run(self.options.get("start", ""))}

    def apply(self, action):
        result = self.run(action)
        is_whole = isinstance(result, spotter.ActionResult)
        return result if is_whole else spotter.ActionResult(info={"result": result})

    def observe(self, name):
        return os.getpid()

    def run(self, code):
        exec(code, self.names)
        return self.names.pop("result", None)


class Independent(Interpreter):
    independent_steps = True


class OnMainThread(Interpreter):
    on_main_thread = True


class StuckCompiler(spotter.Session):
    """It has what `tune` knows a compiler by, and its first action never ends."""

    action_spaces: ClassVar = {"safe": NamedDiscrete(["hang", "-Os"])}
    observation_spaces: ClassVar = {"code_size": Scalar(int)} | dict.fromkeys(
        ("command_line", "validation", "obj"), Text()
    )

    def apply(self, action):
        if action == "hang":
            signal.pause()

    def observe(self, name):
        return 10 if name == "code_size" else "PASS"


class Unfinished(spotter.Session):
    def apply(self, action):
        pass


if __name__ == "__main__":
    exec(os.environ.get("PRELUDE", ""))
    globals()[sys.argv.pop(1)].serve(template="PRELUDE" in os.environ)
