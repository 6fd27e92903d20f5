"""The installed wheel isolates Gymnasium's own environments."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.python

PROGRAM = """
import gymnasium, psutil
from gymnasium.utils.env_checker import data_equivalence
import gym_spotter as spotter

def compare(ours, plain, get_pid):
    assert data_equivalence(ours.reset(seed=1), plain.reset(seed=1), exact=True)
    plain.action_space.seed(1)
    for step in range(60):
        if step == 30:
            service = psutil.Process(get_pid())
            service.kill()
            service.wait(120)
        action = plain.action_space.sample()
        assert data_equivalence(ours.step(action)[:4], plain.step(action)[:4], exact=True)

with spotter.isolate(lambda: gymnasium.make("Pendulum-v1")) as env:
    compare(env, gymnasium.make("Pendulum-v1"), lambda: env.pid)
    print(env.recoveries)
with spotter.make_vec("FrozenLake-v1", 2) as envs:
    compare(envs, gymnasium.make_vec("FrozenLake-v1", 2, "sync"), lambda: envs.get_attr("pid")[0])
    print(*envs.get_attr("recoveries"))
"""


@pytest.mark.parametrize("packages", ["newest", "oldest"])
def test_an_isolated_environment_equals_the_plain_one_through_a_kill(packages):
    variables = dict(os.environ)
    if packages == "oldest":
        # CI puts the oldest Gymnasium and numpy that the wheel allows here.
        variables["PYTHONPATH"] = str(Path(sys.prefix) / "oldest")
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], env=variables, capture_output=True, text=True, timeout=300
    )
    assert done.stdout == "1\n1 0\n", done.stderr
