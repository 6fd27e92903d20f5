"""On a cluster of two nodes, besides a head that runs no actor."""

import json
import os
import select
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil
import pytest
import ray
from ray.cluster_utils import Cluster

import gym_spotter as spotter
import gym_spotter.ray

pytestmark = [pytest.mark.python, pytest.mark.ray, pytest.mark.usefixtures("only_loopback")]

OPTIONS = {"observation_space": "Autophase", "max_episode_steps": 6}
SMALL = {"object_store_memory": 100 << 20, "node_ip_address": "127.0.0.1"}
PASSES = ["mem2reg", "instcombine", "simplifycfg", "reg2mem", "sroa", "gvn"]

# Says what it has been given.
PROBE = """
import os, gym_spotter as spotter
class Probe(spotter.Session):
    action_spaces = {"default": spotter.spaces.NamedDiscrete(["noop", "kill_actor"])}
    observation_spaces = {"given": spotter.spaces.Text()}
    def apply(self, action):
        if action == "kill_actor":
            import psutil
            parents = psutil.Process().parents()
            next(each for each in parents if each.name() != "spotter-keeper").kill()
            import signal
            signal.pause()
    def observe(self, name):
        return os.environ["OMP_NUM_THREADS"] + " " + os.environ["CUDA_VISIBLE_DEVICES"]
Probe.serve()
"""


@pytest.fixture(scope="module")
def cluster():
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as directory:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_TMPDIR", directory)
        # Ray itself writes a token in the home.
        patch.setenv("HOME", directory)
        patch.setenv("XDG_STATE_HOME", directory)
        nodes = Cluster(True, head_node_args={"num_cpus": 0, "include_dashboard": False, **SMALL})
        nodes.grow = lambda: nodes.add_node(num_cpus=2, **SMALL)
        ray.init(nodes.address, _node_ip_address="127.0.0.1", log_to_driver=False)
        yield nodes
        ray.shutdown()
        nodes.shutdown()


@pytest.fixture(autouse=True)
def two_nodes(cluster):
    while len(cluster.worker_nodes) < 2:
        cluster.grow()


@pytest.fixture
def project(tmp_path):
    (tmp_path / "src/include").mkdir(parents=True)
    (tmp_path / "src/include/limit.h").write_text("#define LIMIT 100\n")
    for name, operator in [("sum", "+"), ("xor", "^")]:
        body = f"int t = 0; for (int i = 0; i < LIMIT; ++i) t {operator}= a[i]; return t;"
        (tmp_path / f"src/{name}.c").write_text(f"#include <limit.h>\nint f(int *a) {{ {body} }}\n")
    return tmp_path / "src"


# Its one action starts a child in a session of its own, says so, and never ends.
STUBBORN = """
import os, signal, subprocess, sys, gym_spotter as spotter
class Stubborn(spotter.Session):
    action_spaces = {"default": spotter.spaces.NamedDiscrete(["hang"])}
    observation_spaces = {"nothing": spotter.spaces.Text()}
    def apply(self, action):
        child = subprocess.Popen(["tail", "-f", "/dev/null"], start_new_session=True)
        with open(os.environ["NEWS"], "w") as news:
            print(child.pid, sys.argv[-1].partition("=")[2], file=news)
        signal.pause()
    def observe(self, name):
        return ""
Stubborn.serve()
"""


@pytest.fixture
def stubborn(tmp_path):
    """Gives the options of that service, and a function that waits until it hangs.

    The function returns the service's processes, its keepers included, and its directory.
    """
    os.mkfifo(news := tmp_path / "news")
    reader = os.open(news, os.O_RDWR)

    def await_hang():
        assert select.select([reader], [], [], 120)[0]
        pid, directory = os.read(reader, 4096).decode().split()
        child = psutil.Process(int(pid))
        keepers = [each for each in child.parents() if each.name() == "spotter-keeper"]
        return [child, child.parent(), *keepers], Path(directory)

    command = [sys.executable, "-c", STUBBORN]
    yield {"command": command, "variables": {"NEWS": str(news)}, "device": "cpu"}, await_hang
    os.close(reader)


def node_of(cluster, process):
    ancestors = {each.pid for each in process.parents()}
    [node] = [
        n for n in cluster.worker_nodes if n.all_processes["raylet"][0].process.pid in ancestors
    ]
    return node


def test_episodes_go_on_exactly_after_a_node_is_killed(cluster, project):
    options = OPTIONS | {"benchmarks": project, "cflags": ["-I", project / "include"]}
    plan = np.random.default_rng(0).choice(PASSES, (16, 2))
    with spotter.make_vec("llvm-v0", 2, **options) as local:
        expected = [local.reset()] + [local.step(actions)[:4] for actions in plan]

    with gym_spotter.ray.make_vec("llvm-v0", 2, **options) as envs:
        shutil.rmtree(project)
        found = [envs.reset()] + [envs.step(actions)[:4] for actions in plan[:3]]
        service = psutil.Process(envs.get_attr("pid")[0])
        found.append(envs.step(plan[3])[:4])
        cluster.remove_node(node_of(cluster, service), allow_graceful=False)
        service.wait(120)
        *transition, info = envs.step(plan[4])
        found += [transition] + [envs.step(actions)[:4] for actions in plan[5:]]
        services = [psutil.Process(pid) for pid in envs.get_attr("pid")]
    np.testing.assert_equal(found, expected)
    assert info["recovery"][0] == "verified"
    assert psutil.wait_procs(services, 120)[1] == []


def test_services_get_what_ray_gave_and_a_killer_costs_one_episode():
    command = [sys.executable, "-c", PROBE]
    with gym_spotter.ray.make_vec(
        None, 2, command=command, observation_space="given", cpus=2
    ) as envs:
        assert envs.reset()[0] == ("2 ", "2 ")
        envs.send(["kill_actor", "noop"])
        assert list(envs.recv()[4]["env_id"]) == [1]
        _, _, terminated, truncated, info = envs.recv()
        assert (terminated[0], truncated[0], info["error"][0].cause) == (False, True, "CRASH_LOOP")
        assert not envs.step(["noop", "noop"])[3].any()


def test_a_recovery_with_independent_steps_is_unverified():
    source = PROBE.replace("Probe.serve()", "Probe.independent_steps = True\nProbe.serve()")
    options = {"command": [sys.executable, "-c", source], "observation_space": "given"}
    with gym_spotter.ray.make_vec(None, 1, **options) as envs:
        envs.reset()
        envs.step(["noop"])
        parents = psutil.Process(envs.get_attr("pid")[0]).parents()
        next(each for each in parents if each.name() != "spotter-keeper").kill()
        assert envs.step(["noop"])[4]["recovery"][0] == "unverified"


def test_actors_find_a_manifest_that_is_newer_than_the_cluster(tmp_path, monkeypatch):
    (tmp_path / "probe.py").write_text(PROBE)
    manifest = {
        "id": "probe-v0",
        "command": ["${python}", "probe.py"],
        "observation_space": "given",
    }
    (tmp_path / "probe.json").write_text(json.dumps(manifest))
    monkeypatch.setenv("SPOTTER_PATH", str(tmp_path))
    with gym_spotter.ray.make_vec("probe-v0", 2) as envs:
        assert envs.reset()[0] == ("1 ", "1 ")
        # A replacement must find the manifest too.
        parents = psutil.Process(envs.get_attr("pid")[0]).parents()
        next(each for each in parents if each.name() != "spotter-keeper").kill()
        assert envs.step(["noop", "noop"])[4]["recovery"][0] == "verified"


def test_actors_find_an_entry_point_on_their_own_machine(cluster, tmp_path, monkeypatch):
    (tmp_path / "probe.py").write_text(PROBE.removesuffix("Probe.serve()\n"))
    (tmp_path / "probe-1.dist-info").mkdir()
    (tmp_path / "probe-1.dist-info/entry_points.txt").write_text(
        "[gym_spotter.environments]\nprobe-v1 = probe:Probe\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    options = {"observation_space": "given"}
    with pytest.raises(spotter.UsageError, match="probe-v1"):
        gym_spotter.ray.make_vec("probe-v1", **options)
    # Only the new node has the package, and only it has room for three CPUs.
    with_package = cluster.add_node(num_cpus=3, **SMALL)
    try:
        with gym_spotter.ray.make_vec("probe-v1", cpus=3, **options) as envs:
            assert envs.reset()[0] == ("3 ",)
    finally:
        cluster.remove_node(with_package)


def test_closing_during_a_step_leaves_nothing(stubborn):
    options, await_hang = stubborn
    with gym_spotter.ray.make_vec(**options) as envs:
        envs.reset()
        envs.send(["hang"])
        processes, directory = await_hang()
    assert psutil.wait_procs(processes, timeout=0)[1] == []
    assert not directory.exists()


def test_an_actor_of_the_users_own_that_ray_kills_leaves_nothing(stubborn):
    options, await_hang = stubborn

    @ray.remote
    class Runner:
        def run(self):
            env = spotter.make(**options)
            env.reset()
            env.step("hang")

    runner = Runner.remote()
    runner.run.remote()
    processes, directory = await_hang()
    ray.kill(runner)
    assert psutil.wait_procs(processes, 120)[1] == []
    assert not directory.exists()


def test_cpus_and_gpus_take_fractions_and_zero(cluster):
    options = {"command": [sys.executable, "-c", PROBE], "observation_space": "given"}
    # Ray is told of a GPU, and only books it. Neither vector would fit if it booked a whole one.
    with_gpu = cluster.add_node(num_cpus=1, num_gpus=1, **SMALL)
    try:
        with (
            gym_spotter.ray.make_vec(None, 2, cpus=0.5, gpus=0.25, **options) as halves,
            gym_spotter.ray.make_vec(None, 1, cpus=0, gpus=0.5, **options) as free,
            gym_spotter.ray.make_vec(None, 1, cpus=1.5, gpus=0, **options) as on_cpu,
        ):
            threads = [
                given.split()[0] for envs in (halves, free, on_cpu) for given in envs.reset()[0]
            ]
            assert threads == ["1"] * 4
            assert on_cpu.get_attr("placement")[0].fallback_reason == ""
    finally:
        cluster.remove_node(with_gpu)
    for wrong in ({"cpus": -1}, {"cpus": "1"}, {"gpus": 1.5}, {"gpus": 0, "device": "cuda"}):
        with pytest.raises(spotter.UsageError):
            gym_spotter.ray.make_vec("loop_tool-v0", **wrong)


def test_an_environment_is_a_tasks_argument_and_its_result(project):
    @ray.remote
    def go_on(env):
        return env.step("instcombine")[1], env.action_space.sample(), env

    benchmark = spotter.Benchmark.from_file(project / "sum.c", ["-I", project / "include"])
    with spotter.make("llvm-autophase-ic-v0", benchmark=benchmark) as env:
        env.reset(seed=1)
        env.action_space.seed(1)
        env.step("mem2reg")
        reward, sample, returned = ray.get(go_on.remote(env))
        with returned:
            assert (reward, sample) == (env.step("instcombine")[1], env.action_space.sample())
            assert returned.observation["IrSha1"] == env.observation["IrSha1"]


def test_set_attr_works_as_at_home_and_outlives_an_actor():
    for make_vec in (spotter.make_vec, gym_spotter.ray.make_vec):
        with make_vec("llvm-v0", 2) as envs:
            envs.set_attr("level", 3)
            envs.set_attr("name", ["a", "b"])
            with pytest.raises(spotter.UsageError, match="cannot be assigned"):
                envs.set_attr("benchmark", "builtin-v0/crc")
            envs.reset()
            if make_vec is gym_spotter.ray.make_vec:
                parents = psutil.Process(envs.get_attr("pid")[0]).parents()
                next(each for each in parents if each.name() != "spotter-keeper").kill()
            envs.step(["mem2reg", "sroa"])
            assert (envs.get_attr("level"), envs.get_attr("name")) == ((3, 3), ("a", "b"))


def test_errors_arrive_as_they_do_at_home():
    with pytest.raises(FileNotFoundError) as caught:
        gym_spotter.ray.make_vec(command=["/no/such/service"])
    assert caught.value.cause == "PROGRAM_NOT_FOUND"
    with pytest.raises(spotter.ServiceError, match="no room for an actor with 3 CPU"):
        gym_spotter.ray.make_vec("loop_tool-v0", cpus=3, schedule_timeout=1)


def test_a_search_outlives_a_node_and_an_interrupt_keeps_its_best(
    cluster, project, tmp_path, caplog
):
    lost = []

    def disturb(progress):
        if not lost:
            shutil.rmtree(project)
            descendants = set(psutil.Process().children(recursive=True))
            [service, *_] = (
                each
                for each in psutil.process_iter(["name"])
                if each.info["name"] == "llvm-service" and each in descendants
            )
            lost.append(cluster.remove_node(node_of(cluster, service), allow_graceful=False))

    benchmark = spotter.Benchmark.from_file(project / "sum.c", ["-I", project / "include"])
    result = gym_spotter.ray.tune(
        "llvm-v0",
        benchmark=benchmark,
        time=6,
        output=tmp_path / "best.bc",
        progress=disturb,
    )
    assert "replacing a Ray actor" in caplog.text
    assert "search failed" not in caplog.text
    assert result.best <= result.baseline
    assert (tmp_path / "best.bc").read_bytes().startswith(b"BC")

    def interrupt(progress):
        if len(lost) == 1:
            lost.append(progress)
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(spotter.TuneInterrupted) as caught:
        gym_spotter.ray.tune("llvm-v0", time=300, progress=interrupt)
    assert caught.value.result.steps > 0


def test_searches_take_turns_where_there_is_room_for_few(caplog):
    result = gym_spotter.ray.tune("llvm-v0", actors=3, cpus=2, steps=3)
    assert result.steps == 3
    assert "search failed" not in caplog.text


def test_a_search_never_writes_over_its_benchmark(project):
    source = project / "sum.c"
    text = source.read_text()
    with pytest.raises(spotter.UsageError, match="is the benchmark"):
        gym_spotter.ray.tune("llvm-v0", benchmark=source, output=source, steps=1)
    assert source.read_text() == text


def test_actors_whose_compilers_differ_are_refused(cluster):
    # Each of the three nodes has room for one actor, and the new node uses an older LLVM.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPOTTER_LLVM", "14")
        odd = cluster.grow()
    try:
        with pytest.raises(spotter.UsageError, match="two Ray actors have different actions"):
            gym_spotter.ray.make_vec("llvm-v0", 3, cpus=2)
    finally:
        cluster.remove_node(odd)


def test_a_replacement_whose_compiler_differs_is_refused(cluster):
    with gym_spotter.ray.make_vec("llvm-v0", 2, cpus=2) as envs:
        envs.reset()
        envs.step(["mem2reg", "mem2reg"])
        service = psutil.Process(envs.get_attr("pid")[0])
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("SPOTTER_LLVM", "14")
            odd = cluster.grow()
        try:
            cluster.remove_node(node_of(cluster, service), allow_graceful=False)
            service.wait(120)
            *_, truncated, info = envs.step(["sroa", "sroa"])
            assert list(truncated) == [True, False]
            assert "two Ray actors have different actions" in info["error"][0].summary
        finally:
            cluster.remove_node(odd)
