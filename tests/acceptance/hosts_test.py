"""The promises in a sandbox or a container, and on a machine that changes under a service."""

import contextlib
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

pytestmark = pytest.mark.python

LIBLLVM_19 = Path("/usr/lib/x86_64-linux-gnu/libLLVM-19.so")

# Holds 150 MiB, and has 17 threads.
LARGE_SERVICE = """
import threading, gym_spotter as spotter
class Large(spotter.Session):
    action_spaces = {"default": spotter.spaces.NamedDiscrete(["grow", "hang"])}
    observation_spaces = {"blocks": spotter.spaces.Scalar(int)}
    def start(self):
        self.blocks = []
    def apply(self, action):
        if action == "hang":
            threading.Event().wait()
        self.blocks.append(b"x" * (150 << 20))
    def observe(self, name):
        return len(self.blocks)
for _ in range(16):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
Large.serve()
"""


@pytest.fixture
def spotter():
    import gym_spotter

    return gym_spotter


@pytest.fixture
def make_large(spotter):
    command = [sys.executable, "-c", LARGE_SERVICE]
    return lambda **options: spotter.make(
        command=command, device="cpu", start_timeout=120, **options
    )


def run_python(code, under=()):
    command = [*under, sys.executable, "-c", "import gym_spotter as spotter\n" + code]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def working_directory(env):
    return Path(psutil.Process(env.pid).cmdline()[-1].removeprefix("--working_dir="))


@contextlib.contextmanager
def limited(pid, what, count):
    usual = resource.prlimit(pid, what)
    resource.prlimit(pid, what, (count, usual[1]))
    try:
        yield
    finally:
        resource.prlimit(pid, what, usual)


@pytest.mark.parametrize("transport", ["auto", "grpc"])
def test_closing_waits_for_no_deadline_and_warns_of_nothing(transport):
    done = run_python(f'spotter.make("gcc-v0", stop_grace=3600, transport="{transport}").close()')
    assert (done.returncode, done.stderr) == (0, "")


def test_memory_is_counted_once_whatever_the_threads(spotter, make_large):
    with make_large(memory_limit=280 << 20, recycle_above=280 << 20) as env:
        env.reset()
        first = env.pid
        env.step("grow")
        # A reset measures the memory at once, and would replace a service that held too much.
        env.reset()
        assert env.pid == first
        with pytest.raises(spotter.ServiceError, match="over its limit of 280 MiB"):
            env.multistep(["grow", "grow", "hang"])


def test_a_hang_comes_with_a_native_stack(make_large):
    with make_large(call_timeout=3) as env:
        env.reset()
        with pytest.raises(TimeoutError) as caught:
            env.step("hang")
    assert "spotter::runtime::Dispatcher" in caught.value.stack


@pytest.mark.parametrize("ending", ["close", "crash"])
def test_a_services_children_end_with_it(spotter, ending):
    # Each child leaves the service's process group. One also leaves its session, where it is found
    # only by a subreaper, or while the service still lives.
    start = "subprocess.Popen(['tail', '-f', '/dev/null'], {})\n".format
    code = "import os, subprocess\n" + start("preexec_fn=os.setpgrp")
    code += start("start_new_session=True") if ending == "close" else ""
    with spotter.make(command=[sys.executable, "-c", code + LARGE_SERVICE], device="cpu") as env:
        service = psutil.Process(env.pid)
        children = service.children()
        if ending == "crash":
            service.kill()
            assert psutil.wait_procs(children, 120)[1] == []
    assert len(children) == (2 if ending == "close" else 1)
    assert psutil.wait_procs(children, 0)[1] == []


def test_doctor_says_what_the_kernel_lacks(spotter):
    lacks = {each["feature"]: each["effect"] for each in spotter.doctor()["kernel_lacks"]}
    has_shares = Path("/proc/self/smaps_rollup").exists()
    assert ("each process's share of memory" not in lacks) == has_shares
    assert all(lacks.values())


def test_a_read_only_home_costs_only_the_crash_report(spotter, monkeypatch, caplog):
    monkeypatch.delenv("XDG_STATE_HOME")
    # Not even root can write here.
    monkeypatch.setenv("HOME", "/proc/self/net")
    with spotter.make("llvm-v0", recovery=False) as env:
        env.reset()
        service = psutil.Process(env.pid)
        service.send_signal(signal.SIGSEGV)
        service.wait(120)
        with pytest.raises(spotter.ServiceError, match="SIGSEGV") as caught:
            env.step("mem2reg")
    assert "ServiceMain" in caught.value.stack
    assert "XDG_STATE_HOME can name another place" in caplog.text


def test_a_killed_keeper_leaves_no_zombie_for_a_host_that_adopts_orphans(spotter):
    with spotter.make("llvm-v0") as env:
        env.reset()
        service = psutil.Process(env.pid)
        service.parent().kill()
        env.step("mem2reg")
        env.reset()
    assert psutil.Process().children() == []


@pytest.mark.namespaces
def test_the_command_as_pid_1_stops_on_sigterm(spotter_command, in_namespaces):
    os.mkfifo("started")
    command = [spotter_command, "run", "--device=cpu", "--start-timeout=1h", "--"]
    command += ["sh", "-c", ": >started; exec tail -f /dev/null"]
    with subprocess.Popen([*in_namespaces, *command]) as container:
        try:
            Path("started").read_text()
            psutil.Process(container.pid).children()[0].terminate()
            assert container.wait(120) == 130
        finally:
            container.kill()


@pytest.mark.namespaces
def test_a_proc_from_another_namespace_delays_no_close(in_namespaces):
    code = """
spotter.make("gcc-v0", stop_grace=3600).close()
print(spotter.doctor()["kernel_lacks"][0]["feature"])
"""
    done = run_python(code, under=[word for word in in_namespaces if word != "--mount-proc"])
    assert (done.stdout, done.stderr) == ("a /proc for this PID namespace\n", "")


@pytest.mark.parametrize(("name", "action"), [("gcc-v0", "-Os"), ("llvm-v0", "mem2reg")])
def test_an_episode_outlives_a_cleaner_and_its_current_directory(spotter, name, action):
    with spotter.make(name) as env:
        env.reset()
        expected = env.step(action)[1], env.observation["validation"]
    Path("current").mkdir()
    os.chdir("current")
    with spotter.make(name) as env:
        env.reset()
        Path.cwd().rmdir()
        shutil.rmtree(working_directory(env))
        assert (env.step(action)[1], env.observation["validation"]) == expected
        assert env.recoveries == 1
        shutil.rmtree(working_directory(env))
        env.reset(benchmark="builtin-v0/crc")
    with spotter.make(command=[sys.executable, "-c", LARGE_SERVICE], device="cpu") as env:
        env.reset()


@pytest.mark.parametrize(
    ("name", "action", "digest"), [("gcc-v0", "-O2", "obj_hash"), ("llvm-v0", "sroa", "IrSha1")]
)
def test_debug_information_outlives_the_current_directory(spotter, name, action, digest):
    Path("a.c").write_text("int main(int count, char** words) { return count > 1; }")
    benchmark = spotter.Benchmark.from_file("a.c", ["-g"])
    Path("current").mkdir()
    os.chdir("current")
    with spotter.make(name, benchmark=benchmark) as env, spotter.make(name) as later:
        env.reset()
        env.step(action)
        expected = env.observation[digest]
        Path.cwd().rmdir()
        # One service stays in the deleted directory, and the other restarts elsewhere.
        later.reset(benchmark=benchmark)
        later.step(action)
        psutil.Process(env.pid).kill()
        assert (later.observation[digest], env.observation[digest]) == (expected, expected)
        assert env.recoveries == 1


@contextlib.contextmanager
def missing(path):
    """Takes a file or a directory away, and then puts it back."""
    Path(path).rename("away")
    yield
    Path("away").rename(path)


def gcc_with_a_cleaner(script):
    """Returns a gcc that runs `script` before each build, while the file "cleaning" exists."""
    gcc = Path("cleaned-gcc").absolute()
    gcc.write_text(f"""#!/bin/sh
case $TMPDIR in */build-*/build-*) [ ! -e {gcc.parent}/cleaning ] || {script}; esac
exec gcc "$@"
""")
    gcc.chmod(0o755)
    return str(gcc)


@pytest.mark.parametrize("victim", ["program.o", "input.s", "crc.c"])
def test_one_file_that_a_cleaner_takes_is_never_a_verdict(spotter, victim):
    gcc = gcc_with_a_cleaner(f'find "$TMPDIR/.." -name {victim} -delete')
    with spotter.make("gcc-v0", benchmark="builtin-v0/crc", compiler=gcc) as env:
        env.reset()
        Path("cleaning").touch()
        with pytest.raises(spotter.ServiceError, match=victim) as caught:
            env.observation["validation"]
        assert caught.value.cause == "SYSTEM"
        Path("cleaning").unlink()
        assert env.observation["validation"].startswith("PASS")


def test_a_lost_file_is_named_with_recovery_off(spotter):
    gcc = gcc_with_a_cleaner('find "$TMPDIR/.." -name crc.c -delete')
    with spotter.make("gcc-v0", benchmark="builtin-v0/crc", compiler=gcc, recovery=False) as env:
        env.reset()
        Path("cleaning").touch()
        with pytest.raises(spotter.ServiceError) as caught:
            env.observation["validation"]
        assert caught.value.cause == "SYSTEM"
        assert "crc.c: No such file" in caught.value.hint


@pytest.mark.parametrize("recovery", [True, False])
def test_a_compiler_that_was_removed_is_not_blamed_on_a_cleaner(spotter, recovery):
    gcc = gcc_with_a_cleaner(":")
    with spotter.make("gcc-v0", benchmark="builtin-v0/crc", compiler=gcc, recovery=recovery) as env:
        env.reset()
        pid = env.pid
        with missing(gcc), pytest.raises(spotter.ServiceError) as caught:
            env.observation["validation"]
        assert caught.value.cause == "SYSTEM"
        assert f"{gcc}: No such file" in caught.value.summary
        assert env.observation["validation"].startswith("PASS")
        assert env.pid == pid


@pytest.mark.parametrize("broken", ["inner", "outer"])
def test_a_compiler_that_cannot_start_is_never_a_verdict(spotter, broken):
    inner = Path(gcc_with_a_cleaner(":")).rename("inner").absolute()
    outer = Path("outer").absolute()
    outer.write_text(f'#!/bin/sh\nexec {inner} "$@"\n')
    outer.chmod(0o755)
    with spotter.make("gcc-v0", benchmark="builtin-v0/crc", compiler=str(outer)) as env:
        env.reset()
        Path(broken).chmod(0o644)
        with pytest.raises(spotter.ServiceError, match=f"{broken}: Permission denied") as caught:
            env.observation["validation"]
        assert caught.value.cause == "SYSTEM"
        Path(broken).chmod(0o755)
        assert env.observation["validation"].startswith("PASS")


@pytest.fixture
def own_toolchain(monkeypatch):
    """Makes PATH a directory of links, so that a test can take a tool away."""
    Path("bin").mkdir()
    for program in ("gcc", "as", "ld"):
        Path("bin", program).symlink_to(shutil.which(program))
    monkeypatch.setenv("PATH", str(Path("bin").absolute()))


def assert_host_fault(attempt, words):
    with pytest.raises(Exception, match=words) as caught:
        attempt()
    assert caught.value.cause == "SYSTEM"


@pytest.mark.usefixtures("own_toolchain")
@pytest.mark.parametrize("name", ["gcc-v0", "llvm-v0"])
@pytest.mark.parametrize(
    ("victim", "words"), [("bin/ld", "'ld'|its linker"), ("libown.a", "-lown")]
)
def test_a_missing_linker_or_library_leaves_no_verdict(spotter, name, victim, words):
    Path("libown.a").write_text("!<arch>\n")
    Path("a.c").write_text('int puts(const char*); int main() { puts("ran"); }')
    benchmark = spotter.Benchmark.from_file("a.c", [f"-L{Path.cwd()}", "-lown"])
    with spotter.make(name, benchmark=benchmark) as env:
        env.reset()
        with missing(victim):
            assert re.match(f"SKIP.*({words})", env.observation["validation"])
        assert env.observation["validation"].startswith("PASS")

        # The benchmark has now been linked once, so only the machine can be to blame.
        with missing(victim):
            assert_host_fault(lambda: env.observation["validation"], words)
            assert_host_fault(env.validate, words)
            if name == "llvm-v0":
                assert_host_fault(lambda: env.observation["IsBuildable"], words)
                assert_host_fault(lambda: env.observation["Runtime"], words)
        assert env.observation["validation"].startswith("PASS")


@pytest.mark.parametrize("name", ["gcc-v0", "llvm-v0"])
def test_a_library_that_is_being_rebuilt_leaves_no_verdict(spotter, name):
    Path("own.c").write_text("int own(void) { return 0; }")
    subprocess.check_call(["gcc", "-c", "own.c"])
    Path("a.c").write_text(
        'int puts(const char*), own(void); int main() { puts("ran"); return own(); }'
    )
    benchmark = spotter.Benchmark.from_file("a.c", [f"-L{Path.cwd()}", "-lown"])
    Path("libown.a").write_text("!<arch>\nhalf written")
    with spotter.make(name, benchmark=benchmark) as env:
        env.reset()
        assert re.match(r"SKIP.*libown\.a", env.observation["validation"])
        Path("libown.a").write_text("!<arch>\n")
        assert re.match("SKIP.*undefined reference", env.observation["validation"])
        subprocess.check_call(["ar", "r", "libown.a", "own.o"])
        assert env.observation["validation"].startswith("PASS")
        subprocess.check_call(["ar", "d", "libown.a", "own.o"])
        assert_host_fault(lambda: env.observation["validation"], "undefined reference")


@pytest.mark.parametrize("name", ["gcc-v0", "llvm-v0"])
def test_a_shared_library_that_does_not_load_is_never_a_pass(spotter, monkeypatch, name):
    # The linker finds one copy of the library, and the loader looks for another.
    Path("own.c").write_text("int own(void) { return 0; }")
    subprocess.check_call(["gcc", "-shared", "-fPIC", "own.c", "-o", "libown.so"])
    Path("lib").mkdir()
    shutil.copy("libown.so", "lib")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(Path("lib").absolute()))
    Path("a.c").write_text(
        'int puts(const char*), own(void); int main() { puts("ran"); return own(); }'
    )
    benchmark = spotter.Benchmark.from_file("a.c", [f"-L{Path.cwd()}", "-lown"])
    with spotter.make(name, benchmark=benchmark) as env:
        env.reset()
        with missing("lib"):
            assert re.match(r"SKIP.*does not load: libown\.so", env.observation["validation"])
        Path("lib/libown.so").write_text("half written")
        assert re.match(r"SKIP.*does not load: .*too short", env.observation["validation"])
        shutil.copy("libown.so", "lib")
        assert env.observation["validation"].startswith("PASS")
        with missing("lib"):
            assert_host_fault(lambda: env.observation["validation"], "libown")
            if name == "llvm-v0":
                assert_host_fault(lambda: env.observation["Runtime"], "libown")


@pytest.mark.usefixtures("own_toolchain")
def test_a_missing_assembler_is_no_fault_of_an_action_or_a_state(spotter):
    with spotter.make("gcc-v0", benchmark="builtin-v0/crc") as env:
        env.reset()
        env.step("-Os")
        with missing("bin/as"):
            assert_host_fault(lambda: env.step("-O3"), "'as'")
            assert_host_fault(env.validate, "'as'")
            psutil.Process(env.pid).kill()
            assert_host_fault(lambda: env.observation["obj_size"], "'as'")
        assert env.validate()
        assert env.step("-O3")[1] != 0


@pytest.mark.usefixtures("own_toolchain")
@pytest.mark.parametrize("tool", ["as", "ld"])
def test_a_tool_that_has_lost_its_own_library_leaves_no_verdict(spotter, tool):
    Path("tool.c").write_text("int main() {}")
    subprocess.check_call(["gcc", "-shared", "tool.c", "-o", "liblost.so"])
    subprocess.check_call(["gcc", "tool.c", "-Wl,--no-as-needed", "-L.", "-llost", "-o", "broken"])
    with spotter.make("gcc-v0", benchmark="builtin-v0/crc") as env:
        env.reset()
        with missing(f"bin/{tool}"):
            Path("broken").rename(f"bin/{tool}")
            assert_host_fault(lambda: env.observation["validation"], "liblost")
        assert env.observation["validation"].startswith("PASS")


def test_an_episode_goes_on_as_soon_as_its_compiler_is_back(spotter):
    gcc = gcc_with_a_cleaner(":")
    with spotter.make("gcc-v0", benchmark="builtin-v0/crc", compiler=gcc) as env:
        env.reset()
        env.step("-Os")
        expected = env.observation["obj_size"]
        with missing(gcc):
            shutil.rmtree(working_directory(env))
            with pytest.raises(spotter.ServiceError) as caught:
                env.observation["validation"]
        assert caught.value.cause == "PROGRAM_NOT_FOUND"
        assert env.observation["obj_size"] == expected


def test_a_lost_header_is_never_replaced_by_another_of_its_name(spotter):
    # A compiler that misses our copy of error.h finds the C library's, and succeeds.
    Path("error.h").write_text("#define OWN_HEADER\n")
    Path("main.c").write_text(
        '#include <stdio.h>\n#include "error.h"\n'
        'int main() {\n#ifdef OWN_HEADER\nputs("own");\n#endif\n}\n'
    )
    benchmark = spotter.Benchmark.from_file("main.c").with_headers()
    gcc = gcc_with_a_cleaner('find "$TMPDIR/.." -name error.h -delete')
    with spotter.make("gcc-v0", benchmark=benchmark, compiler=gcc) as env:
        env.reset()
        Path("cleaning").touch()
        with pytest.raises(spotter.ServiceError, match=r"error\.h") as caught:
            env.observation["validation"]
        assert caught.value.cause == "SYSTEM"
        Path("cleaning").unlink()
        verdict = env.observation["validation"]
        assert verdict.startswith("PASS")
        assert "exited with code 0" in verdict


@pytest.mark.skipif(
    not (LIBLLVM_19.exists() and shutil.which("clang-19")),
    reason="needs Debian's llvm-19 and clang-19",
)
def test_a_source_that_a_cleaner_takes_from_clang_is_not_the_benchmarks_fault(spotter):
    llvm = Path("llvm").absolute()
    (llvm / "bin").mkdir(parents=True)
    (llvm / "lib").mkdir()
    (llvm / "lib/libLLVM.so").symlink_to(LIBLLVM_19)
    (llvm / "bin/clang").write_text(f"""#!/bin/sh
[ ! -e {llvm.parent}/cleaning ] || find "$TMPDIR/.." -name crc.c -delete
exec clang-19 "$@"
""")
    (llvm / "bin/clang").chmod(0o755)
    with spotter.make("llvm-v0", compiler=str(llvm)) as env:
        Path("cleaning").touch()
        with pytest.raises(spotter.ServiceError, match=r"crc\.c") as caught:
            env.reset(benchmark="builtin-v0/crc")
        assert caught.value.cause == "SYSTEM"
        Path("cleaning").unlink()
        env.reset(benchmark="builtin-v0/crc")
        assert env.observation["validation"].startswith("PASS")


def test_an_episode_outlives_a_cleaner_that_comes_again_and_again(spotter):
    gcc = gcc_with_a_cleaner('case $* in *-O0*) find "$TMPDIR/../.." -type f -delete; esac')
    with spotter.make("gcc-v0", benchmark="builtin-v0/crc", compiler=gcc) as env:
        env.reset()
        Path("cleaning").touch()
        with pytest.raises(spotter.ServiceError) as caught:
            env.observation["validation"]
        assert caught.value.cause == "SYSTEM"
        Path("cleaning").unlink()
        assert env.observation["validation"].startswith("PASS")


def test_a_library_that_the_linker_misses_once_is_no_verdict(spotter):
    cleaning = Path("cleaning").absolute()
    message = "ld: cannot find -lgcc: No such file or directory"
    gcc = gcc_with_a_cleaner(
        f'case $* in *a.out*) rm {cleaning}; echo "{message}" >&2; exit 1; esac'
    )
    with spotter.make("gcc-v0", benchmark="builtin-v0/crc", compiler=gcc) as env:
        env.reset()
        cleaning.touch()
        assert env.observation["validation"].startswith("PASS")
        assert not cleaning.exists()


def test_a_directory_that_could_not_be_removed_goes_at_the_next_start(spotter):
    with spotter.make("gcc-v0") as env:
        env.reset()
        directory, keeper = working_directory(env), psutil.Process(env.pid).parent()
        keeper.kill()
        os.waitid(os.P_PID, keeper.pid, os.WEXITED | os.WNOWAIT)
        with limited(os.getpid(), resource.RLIMIT_NOFILE, 3), pytest.raises(spotter.ServiceError):
            env.step("-Os")
        env.step("-Os")
    assert list(directory.parent.glob(directory.name + "*")) == []


def test_a_service_may_empty_its_own_directory(spotter):
    # The sleep makes each step last over a millisecond, after which Spotter checks the directory.
    find = "subprocess.run(['find', self.working_dir, '-mindepth', '1', '-delete'])"
    tidy = f"({find}, time.sleep(0.005))"
    code = "import subprocess, time\n" + LARGE_SERVICE.replace('b"x" * (150 << 20)', tidy)
    with spotter.make(command=[sys.executable, "-c", code], device="cpu") as env:
        env.reset()
        env.step("grow")
        settled = env.pid
        env.step("grow")
        assert (env.observation["blocks"], env.pid) == (2, settled)


@pytest.mark.parametrize(
    "body", ['fputs("write: No space left on device", stderr); return 1;', "raise(SIGKILL);"]
)
def test_what_a_benchmark_does_is_no_fault_of_the_machine(spotter, body):
    Path("a.c").write_text(f"#include <signal.h>\n#include <stdio.h>\nint main() {{ {body} }}\n")
    with spotter.make("gcc-v0", benchmark="a.c") as env:
        env.reset()
        ending = "ended by signal 9" if "KILL" in body else "exited with code 1"
        assert env.observation["validation"].startswith(f"SKIP: unoptimised, it {ending}")


@pytest.mark.parametrize(("later", "verdict"), [("present", "PASS"), ("absent", "SKIP")])
def test_a_change_that_a_benchmark_hides_is_no_failure(spotter, later, verdict):
    needed = Path("needed").absolute()
    Path("a.c").write_text(
        f'#include <unistd.h>\nint main() {{ write(1, "ran", 3); return !!access("{needed}", 0); }}'
    )
    if later == "absent":
        needed.touch()
    with spotter.make("gcc-v0", benchmark="a.c") as env:
        env.reset()
        assert env.observation["validation"].startswith("PASS" if needed.exists() else "SKIP")
        (needed.unlink if later == "absent" else needed.touch)()
        env.step("-Os")
        assert env.observation["validation"].startswith(verdict)


@pytest.mark.parametrize("observation", ["validation", "IsBuildable", "IsRunnable", "Runtime"])
def test_a_shortage_is_an_error_and_never_a_verdict(spotter, observation):
    with spotter.make("llvm-v0", benchmark="builtin-v0/crc") as env:
        env.reset()
        with limited(env.pid, resource.RLIMIT_NOFILE, 4):
            for attempt in (lambda: env.observation[observation], env.validate):
                with pytest.raises(spotter.ServiceError, match="Too many open files") as caught:
                    attempt()
                assert (caught.value.cause, caught.value.retryable) == ("SYSTEM", True)
        assert env.observation["validation"].startswith("PASS")


@pytest.mark.namespaces
def test_a_full_disk_is_one_error_and_is_then_forgotten(in_namespaces):
    code = """
import json, os, subprocess
directory = os.environ["TMPDIR"]
subprocess.check_call(["mount", "-t", "tmpfs", "-o", "size=4m", "none", directory])
with spotter.make("gcc-v0") as env:
    env.reset()
    subprocess.run(["cp", "/dev/zero", directory + "/filler"])
    try:
        env.step("-Os")
    except spotter.ServiceError as error:
        os.remove(directory + "/filler")
        print(json.dumps([error.cause, error.hint, env.step("-Os")[1] > 0, env.actions]))
"""
    cause, hint, gained, actions = json.loads(run_python(code, under=in_namespaces).stdout)
    assert (cause, gained, actions) == ("SYSTEM", True, ["-Os"])
    assert "Free some space" in hint


def test_a_make_without_descriptors_leaks_none():
    code = """
import os, resource
usual = resource.getrlimit(resource.RLIMIT_NOFILE)
spotter.make_vec("gcc-v0", 2).close()
before, causes = os.listdir("/proc/self/fd"), set()
for count in range(6, 22):
    resource.setrlimit(resource.RLIMIT_NOFILE, (count, usual[1]))
    try:
        spotter.make_vec("gcc-v0", 2).close()
    except spotter.ServiceError as error:
        causes.add(error.cause)
resource.setrlimit(resource.RLIMIT_NOFILE, usual)
print(causes, os.listdir("/proc/self/fd") == before)
"""
    assert run_python(code).stdout == "{'SYSTEM'} True\n"


def test_starting_gcc_makes_no_file_that_an_interrupt_could_leave(spotter):
    watched = Path("watched").absolute()
    watched.mkdir()
    os.utime(watched, (0, 0))
    compiler = Path("my-gcc").absolute()
    compiler.write_text(f'#!/bin/sh\nTMPDIR={watched} exec gcc "$@"\n')
    compiler.chmod(0o755)
    spotter.make("gcc-v0", compiler=str(compiler)).close()
    assert watched.stat().st_mtime == 0


def test_the_gpu_test_never_passes_without_a_gpu(spotter, spotter_json, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    report = spotter_json("doctor", "--test-gpu", status=1)
    assert [check["result"] for check in report["checks"]] == ["FAIL", *["SKIP"] * 4]
    assert spotter.doctor(test_gpu=True)["checks"] == report["checks"]
