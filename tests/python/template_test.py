"""A template does its imports once, and forks each service. The acceptance suite has more."""

import psutil
import pytest
from conftest import FAKE_GPU, await_exit, kill, python_template

import gym_spotter as spotter

INIT_CUDA = "__import__('ctypes').CDLL('libcuda.so.1').cuInit(0)"


@pytest.fixture
def imports(tmp_path):
    """A file with the id of each process that has run the prelude."""
    return tmp_path / "imports"


@pytest.fixture
def forked(imports):
    prelude = f"print(os.getpid(), file=open({str(imports)!r}, 'a')); print('imported')"
    with spotter.make(**python_template("Interpreter", prelude)) as env:
        env.reset()
        yield env


def test_the_imports_run_once_and_each_service_starts_clean(forked, imports):
    pids = set()
    for _ in range(3):
        forked.reset()
        pid, _, _, _, info = forked.step("result = hasattr(os, 'mark'); os.mark = 1")
        assert (pid, info["result"]) == (forked.pid, False)
        pids.add(pid)
        kill(pid)
    with forked.fork(own_process=True) as fork:
        pids.add(fork.step("pass")[0])
    assert (len(pids), len(imports.read_text().split())) == (4, 1)


def test_the_services_of_a_vector_share_one_template():
    with spotter.make_vec(**python_template("Interpreter"), num_envs=3) as envs:
        envs.reset()
        keepers = [psutil.Process(pid).parent() for pid in envs.get_attr("pid")]
        assert len({keeper.ppid() for keeper in keepers}) == 1
        assert len(psutil.Process().children()) == 1


def test_a_dead_template_is_replaced_and_the_episode_goes_on(forked, imports):
    service = forked.step("kept = 4")[0]
    kill(int(imports.read_text()))
    await_exit(service)
    assert forked.step("result = kept")[4]["result"] == 4
    assert len(imports.read_text().split()) == 2


def test_a_forked_service_has_its_own_output_and_stack(forked):
    forked.step("print('an earlier life')")
    kill(forked.pid)
    forked.reset()
    with pytest.raises(spotter.ServiceError) as caught:
        forked.step("def doomed(): print('last words'); os.abort()\ndoomed()")
    assert "doomed" in caught.value.stack
    assert caught.value.stdout_tail == "last words\n"


def test_a_forked_service_is_held_to_the_memory_limit():
    with spotter.make(**python_template("Independent"), memory_limit=200 << 20) as env:
        env.reset()
        with pytest.raises(spotter.OutOfMemoryError):
            env.step("hoard = np.ones(400 << 20, np.uint8); signal.pause()")
        assert env.step("result = 1")[4]["result"] == 1


def test_closing_ends_the_template_and_its_services(forked):
    processes = psutil.Process().children(recursive=True)
    assert forked.pid in [process.pid for process in processes]
    forked.close()
    assert [process for process in processes if process.is_running()] == []


def test_a_template_with_a_thread_is_refused():
    prelude = "import threading; threading.Thread(target=signal.pause, daemon=True).start()"
    with pytest.raises(spotter.ServiceError, match="has started 1 thread"):
        spotter.make(**python_template("Interpreter", prelude))


def test_the_threads_of_numpy_are_no_obstacle():
    prelude = "np.ones((300, 300)) @ np.ones((300, 300))"
    with spotter.make(**python_template("Interpreter", prelude, OMP_NUM_THREADS="2")) as env:
        env.reset()
        assert env.step(f"result = float(({prelude})[0, 0])")[4]["result"] == 300


def test_a_template_that_has_initialised_cuda_is_refused():
    options = python_template("Interpreter", INIT_CUDA, **FAKE_GPU) | {"device": "cuda"}
    with pytest.raises(spotter.ServiceError, match="has initialised CUDA"):
        spotter.make(**options)


def test_a_forked_service_can_initialise_cuda():
    with spotter.make(**python_template("Interpreter", **FAKE_GPU) | {"device": "cuda"}) as env:
        env.reset()
        assert env.step(f"result = self.on_cuda, {INIT_CUDA}")[4]["result"] == (True, 0)


def test_a_template_serves_grpc_too():
    with spotter.make(**python_template("Interpreter"), transport="grpc") as env:
        env.reset()
        kill(env.step("kept = 4")[0])
        assert env.step("result = kept")[4]["result"] == 4
