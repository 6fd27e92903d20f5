"""From a real crash or hang of a stock compiler to a repro.sh that shows it."""

import getpass
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

# instcombine in LLVM 19 never finishes with two shifts whose amounts are both addresses.
HANGS_INSTCOMBINE = """
extern char row_shift, column_shift;
int harmless(int n) { return n + 1; }
unsigned long cell_size(void) {
  unsigned long size = 4;
  size <<= (unsigned long)&row_shift;
  size <<= (unsigned long)&column_shift;
  return size;
}
"""

# GCC 12 cannot store to a variable lane of a vector that is pinned to a register. Only an
# optimising build keeps that store.
CRASHES_GCC = """
#include "lanes.h"
const char* where = __FILE__;
int clear_lane(int lane) {
  int fill = 0;
  if (__builtin_constant_p(fill)) {
    register Quad counts __asm__("xmm1") = {1, 2, 3, 4};
    counts[lane] = fill;
    return counts[1];
  }
  return lane == 1 ? fill : 2;
}
"""

# Clang crashes when a local class uses a variable-length type of the function around it.
CRASHES_CLANG = """
int second_row(int width, void* cells) {
  using Row = int[width];
  struct Reader {
    static int Read(void* cells) { return static_cast<Row*>(cells)[1][0]; }
  };
  return Reader::Read(cells);
}
"""

FIXPOINT = [
    "llvm-v0",
    "--compiler=19",
    "--benchmark=builtin-v0/squeeze",
    "--action-space=everything",
    "--actions=inferattrs,inline,reg2mem,instcombine<verify-fixpoint>",
]
BAD_PARAMETER = "--param=constructive-interference-size"


@pytest.fixture
def fail(spotter_json):
    return lambda *arguments: spotter_json("run", *arguments, status=1)["error"]


@pytest.fixture
def crash_gcc(fail):
    Path("include").mkdir()
    Path("include/lanes.h").write_text("typedef int Quad __attribute__((vector_size(16)));\n")
    Path("lane.c").write_text(CRASHES_GCC)
    actions = "--actions=-fpeel-loops,-O2,-fno-gcse"
    return fail(
        "gcc-v0",
        "--compiler=12",
        "--benchmark=lane.c",
        "--cflags=-I include",
        actions,
        "--observe=obj_size",
    )


@pytest.fixture
def without_cvise(monkeypatch):
    tools = Path("tools").absolute()
    tools.mkdir()
    for name in ("as", "clang-22", "dirname", "gcc-12"):
        (tools / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tools))


def run_script(directory="bug"):
    """Runs repro.sh as a maintainer would: from another directory, after the files have moved."""
    moved = Path(shutil.copytree(directory, "sent to maintainer")).absolute()
    return subprocess.run([moved / "repro.sh"], capture_output=True, text=True, cwd="/")


def test_an_internal_compiler_error_is_reported_and_reduced_to_its_flag(fail, spotter_json):
    error = fail(
        "gcc-v0", "--compiler=12", f"--actions=-O2,{BAD_PARAMETER}[+1]", "--observe=obj_size"
    )
    assert "internal compiler error" in error["summary"]
    assert f"{BAD_PARAMETER}=0" in error["status_message"]
    assert spotter_json("replay")["reproduced"]

    command = error["hint"].rpartition(": spotter ")[2].split()
    result = spotter_json(*command)
    assert (result["checked"], result["lines"], result["notes"]) == (True, 0, [])
    assert "-O2" not in result["command"]
    assert "internal compiler error" in run_script().stderr

    before = Path("bug/report.md").read_text()
    assert "already exists" in spotter_json(*command, status=2)["error"]["summary"]
    assert Path("bug/report.md").read_text() == before


@pytest.mark.python
def test_a_fatal_error_is_reduced_to_one_pass_and_a_few_lines(fail):
    import gym_spotter as spotter

    progress = []
    result = spotter.reduce(fail(*FIXPOINT)["report"], output="bug", progress=progress.append)
    assert result.command == ["opt-19", "-passes=instcombine<verify-fixpoint>", "-disable-output"]
    assert (result.checked, result.notes) == (True, [])
    assert len(result.input.read_text().splitlines()) == result.lines <= 60 < result.original_lines
    assert not result.input.read_text().startswith(("\n", "; ModuleID", "source_filename"))
    assert any(line.startswith("llvm-reduce: ") for line in progress)
    assert "did not reach a fixpoint" in run_script().stderr
    for part in ("LLVM version 19", "opt-19 ", result.input.read_text(), "LLVM ERROR"):
        assert part in result.report.read_text()


@pytest.mark.python
def test_a_hang_is_reduced(fail, spotter_json):
    Path("shifts.c").write_text(HANGS_INSTCOMBINE)
    episode = ["--benchmark=shifts.c", "--actions=mem2reg,instcombine,gvn", "--call-timeout=2s"]
    assert fail("llvm-v0", "--compiler=19", *episode)["cause"] == "TIMED_OUT"
    result = spotter_json("reduce", "--output=bug")
    assert result["checked"]
    assert "harmless" not in Path(result["input"]).read_text()
    assert run_script().returncode == 124


@pytest.mark.python
def test_an_interrupt_keeps_the_best_that_cvise_has_found(crash_gcc):
    import gym_spotter as spotter

    def interrupt_once_smaller(line):
        words = line.split()
        if words[0] == "C-Vise:" and int(words[1]) < int(words[3]):
            sizes.append(int(words[1]))
            if len(sizes) == 1:
                os.kill(os.getpid(), signal.SIGINT)

    sizes = []
    with pytest.raises(KeyboardInterrupt):
        spotter.reduce(output="bug", progress=interrupt_once_smaller)
    assert Path("bug/reduced.i").stat().st_size <= sizes[0]
    assert "in expand_assignment" in run_script().stderr


def test_the_best_result_is_kept_when_the_time_runs_out(crash_gcc, spotter_json):
    # C-Vise needs minutes to finish.
    result = spotter_json("reduce", "--output=bug", "--time=6s")
    assert result["checked"]
    assert "The time ran out" in result["notes"][0]
    assert "in expand_assignment" in run_script().stderr


def test_a_missing_reducer_is_named_and_the_report_names_nobody(
    crash_gcc, without_cvise, spotter_json
):
    user, host = getpass.getuser(), socket.gethostname()
    with Path("include/lanes.h").open("a") as header:
        print(f'const char* built = "{user}_dir on {host}2 in {Path.home()}/src";', file=header)
    result = spotter_json("reduce", "--output=bug")
    assert "Install the package cvise" in result["notes"][0]
    assert [flag for flag in result["command"] if flag.startswith(("-O", "-f"))] == ["-O2"]
    assert "in expand_assignment" in run_script().stderr
    report = Path("bug/report.md").read_text()
    assert "counts[lane] = fill" in report
    for secret in (f"{user}_dir", f"on {host}2", f"{Path.home()}/src", str(Path.cwd())):
        assert secret not in report


def test_a_crash_of_clang_on_the_source_gives_a_script(fail, without_cvise, spotter_json):
    Path("rows.cc").write_text(CRASHES_CLANG)
    error = fail("llvm-v0", "--compiler=22", "--benchmark=rows.cc")
    assert "EmitArraySubscriptExpr" in error["stack"]
    assert spotter_json("reduce", "--output=bug")["checked"]
    assert "frontend command failed" in run_script().stderr


def test_nothing_is_written_if_the_compiler_does_not_fail(crash_gcc, spotter_json):
    Path("include/lanes.h").write_text(
        "typedef int Quad[4];\n#define register\n#define __asm__(name)\n"
    )
    assert spotter_json("reduce", "--output=bug", status=1)["error"]["cause"] == "REPLAY_DIVERGED"
    assert not Path("bug").exists()
