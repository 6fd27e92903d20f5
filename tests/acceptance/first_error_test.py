"""The first error points at the culprit, with real libraries, limits and compilers."""

import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

SERVICE = """
import ctypes, os, threading
import gym_spotter as spotter

def hold_loaders_lock():
    def wait(*_): open("fifo").read(); return 1
    locked = threading.Thread(target=ctypes.CDLL(None).dl_iterate_phdr, args=[ctypes.CFUNCTYPE(ctypes.c_int)(wait), None])
    locked.start(); locked.join()

def spin():
    while True: pass

class Judge(spotter.Session):
    action_spaces = {"code": spotter.spaces.Text()}
    observation_spaces = {"pid": spotter.spaces.Scalar(int)}
    nondeterministic = ["pid"]

    def apply(self, action):
        if action == "divide": 1 / 0
        if action == "look up": {}["k"]
        if action == "raise": raise LookupError("plain")
        if action == "parse": compile("def (", "candidate.py", "exec")
        if action == "fill": open("/dev/full", "w", buffering=1).write("\\n")
        if action == "poison": raise spotter.ReplaceService("the heap is corrupt")
        if action == "launch": raise RuntimeError("CUDA error: an illegal memory access was encountered")
        if action == "compile": raise RuntimeError("k.cu:1:5: error: CUDA_ERROR_ILLEGAL_ADDRESS undeclared")
        if action == "delegate": (worker := threading.Thread(target=spin)).start(); worker.join()
        if action == "wait": hold_loaders_lock()
        if len(action) > 1000: raise OverflowError(action)

    def observe(self, name):
        return os.getpid()

Judge.serve()
"""  # noqa: E501


def line_of(text):
    return 1 + next(i for i, line in enumerate(SERVICE.splitlines()) if text in line)


@pytest.fixture
def make_judge():
    import gym_spotter as spotter

    def make(**options):
        Path("judge.py").write_text(SERVICE)
        env = spotter.make(command=[sys.executable, "judge.py"], device="cpu", **options)
        env.reset()
        return env

    return make


def error_of(env, action):
    import gym_spotter as spotter

    with pytest.raises(spotter.ServiceError) as caught:
        env.step(action)
    return caught.value


@pytest.mark.python
def test_an_exception_gives_its_type_its_message_and_the_users_line(make_judge):
    with make_judge() as env:
        for action, message in {
            "divide": "ZeroDivisionError: division by zero",
            "look up": "KeyError: 'k'",
            "raise": "LookupError: plain",
            "parse": "SyntaxError: invalid syntax",
        }.items():
            error = error_of(env, action)
            assert error.summary.endswith(f"{message}), on action 1 ({action})")
            assert error.stack.startswith("apply in Python at ")
            line = line_of(f'== "{action}"')
            assert error.stack.splitlines()[0].endswith(f"judge.py:{line}")
            assert error.benchmark == ""
        assert error_of(env, "fill").cause == "SYSTEM"


@pytest.mark.python
def test_a_long_action_gives_a_short_plain_summary(make_judge):
    action = 'print("é")\n' * 2000
    with make_judge() as env:
        error = error_of(env, action)
    assert len(error.summary) <= 410
    assert 'on action 1 (print("é") print("é")' in error.summary
    assert error.actions == [action]


@pytest.mark.python
def test_only_a_spoiled_process_is_replaced(make_judge):
    with make_judge() as env:
        for action, cause in {
            "compile": "REJECTED",
            "launch": "CUDA_FAILED",
            "poison": "CHECK_FAILED",
        }.items():
            pid = env.observation["pid"]
            assert error_of(env, action).cause == cause
            assert (env.observation["pid"] == pid) == (cause == "REJECTED")


@pytest.mark.python
def test_a_hang_in_a_python_worker_shows_that_worker_first(make_judge):
    with make_judge(call_timeout=2) as env:
        stack = error_of(env, "delegate").stack
    assert stack.startswith("spin in Python at ")
    assert f"judge.py:{line_of('worker.join')}" in stack


@pytest.mark.python
def test_stack_shows_a_live_python_service_which_then_carries_on(make_judge, spotter_json):
    os.mkfifo("fifo")
    with make_judge() as env:
        pid = env.observation["pid"]
        step = threading.Thread(target=env.step, args=["wait"])
        step.start()
        with Path("fifo").open("w"):
            threads = spotter_json("stack", str(pid))["threads"]
        step.join()
        # Another thread holds the loader's lock, so this one must have recorded itself without it.
        assert threads[0]["in_call"]
        assert any(f"judge.py:{line_of('fifo')}" in thread["stack"] for thread in threads)
        assert (env.observation["pid"], len(env.actions)) == (pid, 1)


@pytest.fixture
def fail_with_small_shm(spotter_command, in_namespaces):
    """Runs Python source as a service with a /dev/shm of its own, and returns the error."""

    def run(source):
        Path("service.py").write_text(source)
        mount = ["sh", "-c", 'mount -t tmpfs -o size=4m tmpfs /dev/shm && exec "$@"', "-"]
        command = [
            spotter_command,
            "run",
            "--json",
            "--device=cpu",
            "--",
            sys.executable,
            "service.py",
        ]
        done = subprocess.run([*in_namespaces, *mount, *command], capture_output=True, text=True)
        return json.loads(done.stdout)["error"]

    return run


@pytest.mark.namespaces
def test_full_shared_memory_is_told_from_a_truncated_file_in_it(fail_with_small_shm):
    start = "import mmap\nfile = open('/dev/shm/a', 'w+b')\nfile.truncate(8 << 20)\n"
    start += "view = mmap.mmap(file.fileno(), 0)\n"
    full = fail_with_small_shm(start + "view.write(bytes(8 << 20))")
    assert (full["cause"], "--shm-size" in full["hint"]) == ("SYSTEM", True)
    cut = fail_with_small_shm(
        start + "view.write(bytes(4 << 20)); file.truncate(4 << 20); view[-1]"
    )
    assert (cut["cause"], "past the end" in cut["hint"]) == ("CRASHED", True)


@pytest.mark.namespaces
def test_two_openmp_runtimes_are_named(fail_with_small_shm):
    library = "/usr/lib/llvm-14/lib/libomp.so.5"
    shutil.copy(library, "second.so")
    error = fail_with_small_shm(
        f"import ctypes\nfor path in {library!r}, './second.so':\n"
        "    ctypes.CDLL(path).omp_get_max_threads()"
    )
    assert "two OpenMP runtimes" in error["summary"]


def test_a_baseline_that_hangs_is_named_and_the_action_is_not(spotter_json):
    # LLVM 19's instcombine, which -Oz runs, never finishes with this function.
    Path("shifts.c").write_text(
        "extern char a, b; long f(void) { return 4L << (long)&a << (long)&b; }"
    )
    episode = ["--compiler=19", "--benchmark=shifts.c", "--actions=strip", "--call-timeout=3s"]
    summary = spotter_json("run", "llvm-ic-v0", *episode, status=1)["error"]["summary"]
    assert "on the observation IrInstructionCountOz" in summary
    assert "baseline of the reward" in summary
    assert "strip" not in summary


def test_gcc_is_not_blamed_for_a_limit_or_for_words_in_the_source(spotter_command, spotter_json):
    Path("old.c").write_text("#error old: internal compiler error: x\n")
    refusal = spotter_json("run", "gcc-v0", "--benchmark=old.c", "--observe=obj_size", status=1)
    assert refusal["error"]["report"] == ""
    Path("big.c").write_text("int table[40000] = {[0 ... 39999] = 7};\n")
    command = [
        spotter_command,
        "run",
        "--json",
        "gcc-v0",
        "--benchmark=big.c",
        "--observe=obj_size",
    ]
    done = subprocess.run(
        ["sh", "-c", 'ulimit -f 128; exec "$@"', "-", *command], capture_output=True
    )
    error = json.loads(done.stdout)["error"]
    assert (error["cause"], "File size limit" in error["summary"]) == ("SYSTEM", True)


def test_ir_from_another_llvm_names_one_that_reads_it(spotter_json):
    def hint(name):
        return spotter_json("run", "llvm-v0", "--compiler=14", "--benchmark", name, status=1)[
            "error"
        ]["hint"]

    Path("one.c").write_text("int first(const int* p) { return *p; }\n")
    for flag, name in (("-S", "one.ll"), ("-c", "one.bc")):
        subprocess.check_call(["clang-22", "-O1", "-emit-llvm", flag, "one.c", "-o", name])
        assert "--compiler 22" in hint(name)
    # LLVM 3.6 wrote a load without its type.
    Path("old.ll").write_text("define i32 @f(i32* %p) {\n  %v = load i32* %p\n  ret i32 %v\n}\n")
    assert "convert it to bitcode" in hint("old.ll")


@pytest.mark.parametrize("name", [b"caf\xe9.c", "a\u202eb.c".encode()])
def test_the_printed_command_works_for_an_odd_file_name(spotter_command, name):
    Path(os.fsdecode(name)).write_text("int main(void) { return 0; }\n")
    printed = subprocess.check_output(
        [spotter_command, "run", "gcc-v0", "--benchmark", name, "--observe=command_line"], text=True
    )
    assert "\u202e" not in printed
    command = next(line for line in printed.splitlines() if line.startswith("command_line"))
    subprocess.check_call(["bash", "-c", command.removeprefix("command_line")])
    assert Path("obj.o").exists()
