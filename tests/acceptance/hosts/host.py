"""A user's Python program, which promises_test.py drives. host.cc describes the requests."""

import ctypes
import dataclasses
import itertools
import json
import sys

# Loaded first, so that what numpy does to the process is not put down to Spotter.
import gymnasium  # noqa: F401


def variables():
    # os.environ is a copy, and would not show a change that native code made.
    environ = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
    return {"hash": hash(tuple(itertools.takewhile(bool, environ)))}


def make(device, recovery, observation, benchmark, *target):
    import gym_spotter

    options = {"device": device, "recovery": recovery == "on", "observation_space": observation}
    if benchmark:
        options["benchmark"] = benchmark
    if target[0].startswith("/"):
        return gym_spotter.make(command=list(target), minimize=observation, **options)
    return gym_spotter.make(target[0], **options)


def step(env, action):
    observation, reward, terminated, truncated, info = env.step(action)
    return {
        "observation": str(observation),
        "reward": reward,
        "done": terminated or truncated,
        "verified": info.get("recovery") == "verified",
    }


for line in sys.stdin:
    request, *arguments = line.split()
    try:
        if request == "variables":
            reply = variables()
        elif request == "make":
            env = make(*sys.argv[1:])
            env.reset()
            reply = {"pid": env.pid, "placement": dataclasses.asdict(env.placement)}
        elif request == "close":
            env.close()
            reply = {}
        else:
            reply = step(env, *arguments)
    except sys.modules["gym_spotter"].ServiceError as error:
        fields = ("cause", "signal", "summary", "hint", "stack", "report")
        reply = {"error": {name: getattr(error, name) for name in fields}}
    print(json.dumps(reply), flush=True)
