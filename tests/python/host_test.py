"""Interrupts, threads, forks and the interpreter's exit."""

import contextlib
import json
import multiprocessing
import os
import signal
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import psutil
import pytest
from conftest import FAKES, SECONDS, Doubled, await_exit, run_python
from gymnasium.vector import AsyncVectorEnv

import gym_spotter as spotter

FOREIGN = {
    "command": [str(FAKES / "foreign_service")],
    "device": "cpu",
    "observation_space": "IrInstructionCount",
}
METHODS = ["fork", "forkserver", "spawn"]

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")


def interrupt():
    os.kill(os.getpid(), signal.SIGINT)


def test_an_interrupt_leaves_the_episode_usable(env, on_hang):
    env.step("add")
    # That thread could not run if the step held the GIL.
    on_hang(interrupt)
    with pytest.raises(KeyboardInterrupt):
        env.step("hang")
    assert env.step("add")[0] == 2


def test_an_interrupt_ends_a_start(fifo, on_hang):
    on_hang(interrupt)
    never_ready = [
        sys.executable,
        "-c",
        f"open({str(fifo)!r}, 'w').close(); import signal; signal.pause()",
    ]
    with pytest.raises(KeyboardInterrupt):
        spotter.make(command=never_ready, device="cpu", start_timeout=SECONDS * 9)


def test_a_handler_that_returns_does_not_end_the_call(env, fifo):
    def release(*_):
        # It fails until the service has opened the other end.
        with contextlib.suppress(OSError):
            os.close(os.open(fifo, os.O_WRONLY | os.O_NONBLOCK))

    env.reset(action_space="long")
    before = signal.signal(signal.SIGALRM, release)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    try:
        assert env.multistep(["wait", "add"])[0] == 1
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert env.recoveries == 0


def test_another_thread_may_close_it_and_nothing_else(env, fifo):
    with ThreadPoolExecutor(1) as thread:
        step = thread.submit(env.step, "hang")
        fifo.read_bytes()
        pid = env.pid
        with pytest.raises(spotter.UsageError, match="another thread"):
            env.step("add")
        assert "another thread" in env._repr_html_()
        env.close()
        assert step.exception(SECONDS).cause == "CANCELLED"
    await_exit(pid)
    assert env.pid == 0


def test_closing_one_fork_cancels_no_others_call(faulty, tmp_path):
    # The service notes each action in its diary, and so meets this test there.
    os.mkfifo(diary := tmp_path / "diary")
    faulty["command"].append(f"--diary={diary}")
    with spotter.make(**faulty, action_space="long") as env, ThreadPoolExecutor(2) as threads:
        env.reset()
        fork = env.fork(own_process=True)
        waiting = threads.submit(env.step, "wait")
        diary.read_bytes()
        doomed = threads.submit(fork.step, "meet")
        diary.read_bytes()
        fork.close()
        assert doomed.exception(SECONDS).cause == "CANCELLED"
        (tmp_path / "fifo").write_text("go")
        assert (waiting.result(SECONDS)[0], env.recoveries) == (0, 0)


@pytest.mark.parametrize(("reward", "each"), [("count", 1), (Doubled(), 2)])
def test_a_step_that_finishes_as_the_interrupt_comes_keeps_its_reward(env, reward, each):
    def interrupt_on_return(frame, event, argument):
        if event == "call" and frame.f_code.co_name == "_after_step":
            raise KeyboardInterrupt

    env.reset(reward_space=reward)
    sys.setprofile(interrupt_on_return)
    with pytest.raises(KeyboardInterrupt):
        env.multistep(["add", "narrow"])
    assert (env.actions, env.episode_reward, env.action_space.n) == (["add", "narrow"], each, 2)
    assert env.step("add")[1] == each
    assert env.validate()


def test_an_exit_during_an_awaited_step_is_silent(faulty):
    result = run_python(
        """
        import asyncio, json, sys, gym_spotter as spotter
        env = spotter.make(**json.loads(sys.argv[1]))
        env.reset()
        loop = asyncio.new_event_loop()
        loop.set_exception_handler(lambda *_: None)
        task = loop.create_task(env.astep("meet"))
        loop.run_until_complete(asyncio.sleep(0))
        """,
        json.dumps(faulty),
    )
    assert (result.returncode, result.stderr) == (0, "")


def test_forks_run_in_parallel_on_threads(env):
    with env.fork() as fork, ThreadPoolExecutor(2) as threads:
        steps = [threads.submit(each.multistep, ["meet", "add"]) for each in (env, fork)]
        assert [step.result(SECONDS)[0] for step in steps] == [1, 1]


def test_a_forked_child_cannot_harm_the_parent(faulty):
    result = run_python(
        """
        import json, os, sys, gym_spotter as spotter
        options = json.loads(sys.argv[1])
        env, envs = spotter.make(**options), spotter.make_vec(num_envs=2, **options)
        env.reset(), envs.reset()
        for touch in (True, False):
            if os.fork() == 0:
                for call in [lambda: env.step(0), env.fork, lambda: envs.step([0, 0])] * touch:
                    try:
                        call()
                    except spotter.ServiceError as error:
                        print(error.cause)
                if touch:
                    env.close(), envs.close()
                sys.exit()
            assert os.wait()[1] == 0
        print(env.step(0)[0], env.recoveries, envs.step([0, 0])[0], envs.get_attr("recoveries"))
        """,
        json.dumps(faulty),
    )
    assert result.stdout.splitlines() == ["CLOSED"] * 3 + ["1 0 [1 1] (0, 0)"], result.stderr


def step_and_close(env):
    with env:
        return env.step(0)[0]


@pytest.mark.parametrize("method", METHODS)
def test_multiprocessing_works_beside_live_environments(method, env):
    with spotter.make(**FOREIGN) as foreign:
        foreign.reset()
        foreign.step(0)
        with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as workers:
            assert list(workers.map(step_and_close, [foreign, env])) == [98, 1]
        assert (foreign.step(0)[0], foreign.recoveries, env.step(0)[0]) == (98, 0, 1)


@pytest.mark.parametrize("method", METHODS)
def test_async_vector_env_works_beside_live_environments(method):
    with spotter.make(**FOREIGN) as foreign:
        foreign.reset()
        envs = AsyncVectorEnv([partial(spotter.make, **FOREIGN)] * 2, context=method)
        envs.reset()
        assert list(envs.step([0, 0])[0]) == [99, 99]
        envs.close()
        assert (foreign.step(0)[0], foreign.recoveries) == (99, 0)


@pytest.mark.parametrize("ending", ["", "sys.exit()", "os._exit(0)"])
def test_the_interpreter_exits_cleanly_with_everything_in_flight(faulty, fifo, ending):
    result = run_python(
        """
        import asyncio, json, os, psutil, sys, threading, gym_spotter as spotter
        options, fifo = json.loads(sys.argv[1]), sys.argv[2]
        idle, awaited, blocked, busy = envs = [spotter.make(**options) for _ in range(4)]
        pool = spotter.make_vec(num_envs=2, **options)
        for each in [*envs, pool]:
            each.reset()
        print(*[each.pid for each in psutil.Process().children(recursive=True)], flush=True)

        loop = asyncio.new_event_loop()
        loop.set_exception_handler(lambda *_: None)
        task = loop.create_task(awaited.astep("meet"))
        loop.run_until_complete(asyncio.sleep(0))
        pool.send(["meet", "add"])
        threading.Thread(target=blocked.step, args=["hang"], daemon=True).start()
        threading.Thread(target=lambda: all(iter(lambda: busy.step(1), None)), daemon=True).start()
        open(fifo).read()
        exec(sys.argv[3])
        """,
        json.dumps(faulty),
        fifo,
        ending,
    )
    assert (result.returncode, result.stderr) == (0, "")
    pids = result.stdout.split()
    # Each service, and its keeper.
    assert len(pids) == 12
    for pid in pids:
        await_exit(int(pid))


def test_no_descriptor_is_left(faulty):
    def use():
        with spotter.make(**faulty) as env, spotter.make_vec(**faulty) as envs:
            env.reset(), envs.reset(), env.fork().close()

    use()
    before = psutil.Process().num_fds()
    use()
    assert psutil.Process().num_fds() == before
