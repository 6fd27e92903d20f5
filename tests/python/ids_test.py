"""Manifests and entry points, as Python and the wheel's command find them."""

import json
import os
import pickle
import sys

import gymnasium
import pytest
from conftest import FAKES, run_command, run_python

import gym_spotter as spotter

COUNTING = {
    "command": [str(FAKES / "faulty_service")],
    "gpu_use": "never",
    "observation_space": "count",
    "rewards": [{"name": "count", "goal": "maximize"}],
}

# Each action must lie in its space, and every observation shows all the actions so far.
MODULE = """
import os
import random

import numpy as np
from gymnasium import spaces
import gym_spotter as spotter

class Diary(spotter.Session):
    action_spaces = {
        "text": spotter.spaces.Text(),
        "box": spaces.Box(-1, 1, (2, 3), np.float32),
        "exact": spaces.Tuple([
            spaces.Dict([("x", spaces.Box(0, 9, (2,), np.int64)), ("n", spaces.Discrete(2))]),
            spaces.Discrete(3, start=-1),
            spaces.MultiDiscrete([2, 300], start=[-5, 1]),
            spaces.MultiBinary([2, 2]),
            spaces.Box(-np.inf, np.inf, (3,), np.int8),
            spaces.Box(0.1, 0.2, (3,), np.float16),
            spaces.Text(5, min_length=4, charset="é→!"),
            spaces.OneOf([spaces.Discrete(2), spaces.Box(0, 1, (2,)), spaces.Text(3)]),
            spaces.Sequence(spaces.Box(0, 1, (2,)), stack=True),
            spaces.Graph(spaces.Box(0, 1, (2,)), spaces.Discrete(3)),
            spaces.Graph(spaces.Discrete(3), None),
        ]),
        "opaque": spotter.spaces.AnyOf(),
    }
    observation_spaces = {"diary": spotter.spaces.Text()}

    def start(self):
        self.diary = ""

    def apply(self, action):
        assert action in self.action_spaces[self.action_space_name]
        self.diary += str(action)

    def observe(self, name):
        return self.diary

class Unsteady(Diary):
    def apply(self, action):
        super().apply(action)
        self.diary += str(np.random.random())

class Seeded(Diary):
    def start(self):
        self.diary = ""
        self.random = random.Random(self.seed)

    def apply(self, action):
        assert self.seed == 7
        super().apply(action)
        self.diary += str(self.random.random())

class Spoilt(Diary):
    def apply(self, action):
        return spotter.ActionResult(replace_service=True)

IMPORTER = os.getpid()

class Forked(Diary):
    @classmethod
    def serve(cls):
        super().serve(template=True)

    def observe(self, name):
        return str(IMPORTER)

class Plain:
    pass
"""


@pytest.fixture(autouse=True)
def forget_ids():
    before = set(gymnasium.registry)
    yield
    for name in set(gymnasium.registry) - before:
        del gymnasium.registry[name]


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Gives a function that writes a manifest into a directory of $SPOTTER_PATH."""
    (directory := tmp_path / "manifests").mkdir()
    monkeypatch.setenv("SPOTTER_PATH", str(directory))

    def write(name, **fields):
        (path := directory / f"{name}.json").write_text(json.dumps({"id": name, **fields}))
        return path

    return write


def write_package(directory):
    (directory / "diary-1.0.dist-info").mkdir(parents=True)
    (directory / "diary.py").write_text(MODULE)
    (directory / "diary-1.0.dist-info/entry_points.txt").write_text(
        "[gym_spotter.environments]\n"
        "diary-v0 = diary:Diary\n"
        "unsteady-v0 = diary : Unsteady [extra]\n"
        "seeded-v0 = diary:Seeded\n"
        "spoilt-v0 = diary:Spoilt\n"
        "forked-v0 = diary:Forked\n"
        "plain-v0 = diary:Plain\n"
        "absent-v0 = no_such_module:Diary\n"
        "classless-v0 = diary\n"
    )


@pytest.fixture
def package(tmp_path, monkeypatch):
    write_package(tmp_path / "site")
    monkeypatch.syspath_prepend(tmp_path / "site")
    return tmp_path / "site"


def test_a_manifest_that_is_newer_than_the_import_works_everywhere(install):
    install("late-v0", **COUNTING)
    with spotter.make("late-v0") as env:
        env.reset()
        assert env.step(0)[:2] == (1, 1)
        with pickle.loads(pickle.dumps(env)) as twin:
            assert twin.step(0)[:2] == (2, 1)
    with spotter.make_vec("late-v0", 2) as envs:
        envs.reset()
        assert list(envs.step([0, 0])[1]) == [1, 1]
    with gymnasium.make("late-v0", max_episode_steps=1) as env:
        env.reset()
        assert env.step(0)[3]


def test_the_import_tells_gymnasium_the_ids_and_survives_bad_manifests(install):
    install("good-v0", **COUNTING, deterministic=False)
    install("CartPole-v1", **COUNTING)
    install("no id", **COUNTING)
    install("unparsed-v0").write_text("{")
    bad = install("bad-v0", command="./service")
    done = run_python("""
        import gymnasium
        with gymnasium.make("gym_spotter:good-v0") as env:
            print(env.reset()[0], gymnasium.spec("good-v0").nondeterministic)
        print(type(gymnasium.make("CartPole-v1").unwrapped).__name__)
        try:
            gymnasium.make("bad-v0")
        except ValueError as error:
            print(error.summary)
    """)
    assert done.stderr == ""
    assert done.stdout.splitlines() == [
        "0 True",
        "CartPoleEnv",
        f'{bad}: the field "command" takes a list, not "./service"',
    ]


def test_register_builds_on_a_manifest_and_hides_it(install):
    install("hidden-v0", **COUNTING)
    spotter.register("hidden-v0", "hidden-v0", minimize="count")
    with spotter.make("hidden-v0") as env:
        env.reset()
        assert env.step(0)[:2] == (1, -1)
    with pytest.raises(spotter.UsageError, match=r"Choose from: .*llvm-v0.*hidden-v0"):
        spotter.make("hiden-v0")


def test_an_entry_point_is_imported_only_by_its_service(package, tmp_path, monkeypatch):
    (tmp_path / "numpy.py").write_text("raise ImportError('the current directory was imported')")
    monkeypatch.chdir(tmp_path)
    with spotter.make("diary-v0", observation_space="diary", device="cpu") as env:
        env.reset()
        env.step("one")
        os.kill(env.pid, 9)
        assert env.step("two")[0] == "onetwo"
    assert "diary" not in sys.modules


def test_an_entry_point_can_be_served_from_a_template(package):
    with spotter.make("forked-v0", observation_space="diary", device="cpu") as env:
        importer = env.reset()[0]
        os.kill(env.pid, 9)
        assert env.step("one")[0] == importer != str(env.pid)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("plain-v0", "diary:Plain is not a subclass of gym_spotter.Session"),
        ("absent-v0", "No module named 'no_such_module'"),
        ("classless-v0", 'entry_points.txt: it takes module:Class, not "diary"'),
    ],
)
def test_a_bad_entry_point_says_what_is_wrong(package, name, words):
    with pytest.raises(spotter.ServiceError, match=words):
        spotter.make(name, device="cpu")


def test_a_package_in_the_current_directory_counts_only_if_it_is_named(tmp_path, monkeypatch):
    write_package(tmp_path)
    assert "diary-v0" not in run_command("run", cwd=tmp_path).stderr
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    assert "diary-v0" in run_command("run", cwd=tmp_path).stderr


@pytest.fixture
def check(package, monkeypatch):
    """Gives a function that runs `spotter check`, and returns each check's result and detail."""
    monkeypatch.setenv("PYTHONPATH", str(package), prepend=os.pathsep)

    def run(*arguments):
        done = run_command("check", "--json", "--device=cpu", *arguments)
        checks = json.loads(done.stdout)["checks"]
        return {each["name"]: f"{each['result']} {each['detail']}".strip() for each in checks}

    return run


def test_check_takes_actions_that_lie_in_their_exact_spaces(check):
    checks = check("diary-v0", "--action-space=exact")
    assert (checks["observations"], checks["determinism"]) == ("PASS over 8 actions", "PASS")


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["diary-v0", "--action-space=opaque"], "no action can be drawn from the space opaque"),
        (["spoilt-v0"], "the service asked to be replaced"),
    ],
)
def test_check_says_skip_if_it_can_judge_no_action(check, arguments, reason):
    checks = check(*arguments)
    assert checks["observations"] == f"SKIP no action was taken: {reason}"
    assert checks["determinism"] == "SKIP no action was taken"


def test_check_passes_a_random_service_that_uses_its_seed(check):
    checks = check("seeded-v0", "--seed=7", "--action-space=box")
    assert (checks["observations"], checks["determinism"]) == ("PASS over 8 actions", "PASS")


def test_check_finds_a_fault_that_only_a_text_action_shows(check):
    assert "diary differs after 1 actions" in check("unsteady-v0")["determinism"]
