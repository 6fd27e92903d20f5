"""On a cluster of two nodes, besides a head that runs no actor."""

import os
import shutil
import signal
import sys
import tempfile

import numpy as np
import psutil
import pytest
import ray
from ray.cluster_utils import Cluster

import gym_spotter as spotter
import gym_spotter.ray

pytestmark = [pytest.mark.python, pytest.mark.ray, pytest.mark.usefixtures("only_loopback")]

OPTIONS = {"observation_space": "Autophase", "max_episode_steps": 6}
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
            psutil.Process().parent().parent().kill()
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
        patch.setenv("XDG_STATE_HOME", directory)
        small = {"object_store_memory": 100 << 20, "node_ip_address": "127.0.0.1"}
        nodes = Cluster(True, head_node_args={"num_cpus": 0, "include_dashboard": False, **small})
        nodes.grow = lambda: nodes.add_node(num_cpus=2, **small)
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
