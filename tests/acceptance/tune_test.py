"""The main job, on a program that we did not write: gun.c, the gunzip among zlib's examples."""

import gzip
import shlex
import subprocess
from pathlib import Path

import pytest

GUN = Path("/usr/share/doc/zlib1g-dev/examples/gun.c")


def tune(spotter_json, environment, steps, output):
    """Searches, checks that it gained, and runs the printed command as a person would paste it."""
    Path("packed").write_bytes(gzip.compress(GUN.read_bytes()))
    flags = [f"--benchmark={GUN}", "--cflags=-lz", "--stdin=packed", f"--steps={steps}", "--seed=1"]
    result = spotter_json("tune", environment, *flags, f"--output={output}")
    assert result["best"] < result["baseline"]
    assert result["validation"].startswith("PASS")
    subprocess.check_call(result["command"], shell=True)
    return result


def assert_still_decompresses(compiler, code):
    subprocess.check_call([compiler, code, "-lz", "-o", "gun"])
    text = GUN.read_bytes()
    packed = gzip.compress(text)
    assert subprocess.check_output(["./gun"], input=packed + packed) == text + text
    damaged = subprocess.run(["./gun"], input=packed[:-8] + bytes(8), capture_output=True)
    assert b"incorrect data check" in damaged.stderr


def test_gcc_flags_beat_os_and_the_program_still_works(spotter_json):
    result = tune(spotter_json, "gcc-v0", steps=2, output="best.o")

    subprocess.check_call(["gcc", "-Os", "-c", GUN, "-o", "baseline.o"])
    assert Path("baseline.o").stat().st_size == result["baseline"]
    assert Path("obj.o").stat().st_size == result["best"]
    assert Path("obj.o").read_bytes() == Path("best.o").read_bytes()
    assert_still_decompresses("gcc", "obj.o")


def test_llvm_passes_beat_oz_and_the_program_still_works(spotter_json):
    result = tune(spotter_json, "llvm-v0", steps=10, output="best.bc")

    for module in ("output.bc", "best.bc"):
        counted = spotter_json(
            "run", "llvm-v0", f"--benchmark={module}", "--observe=IrInstructionCount"
        )
        assert counted["observations"] == {"IrInstructionCount": result["best"]}
    clang = shlex.split(result["command"])[0]
    assert_still_decompresses(clang, "output.bc")


def test_a_program_with_undefined_behaviour_still_works_after_tuning(spotter_json):
    """gznorm.c reads a variable that it has not set, and passes exploit that."""
    packed = gzip.compress(b"hello")
    Path("packed").write_bytes(packed)
    flags = [f"--benchmark={GUN.with_name('gznorm.c')}", "--cflags=-lz", "--stdin=packed"]
    result = spotter_json("tune", "llvm-v0", *flags, "--steps=20", "--seed=2", "--output=won.bc")
    assert result["validation"].startswith("PASS")
    subprocess.check_call([shlex.split(result["command"])[0], "won.bc", "-lz", "-o", "won"])
    assert gzip.decompress(subprocess.check_output(["./won"], input=packed * 2)) == b"hello" * 2


@pytest.mark.parametrize("environment", ["gcc-v0", "llvm-v0"])
def test_a_program_of_two_files_is_tuned_as_one(spotter_json, environment):
    """zlib's gzlog.c is a library, which appends to a compressed log."""
    Path("main.c").write_text("""#include <stdio.h>
#include "gzlog.h"
int main(int argc, char** argv) {
  gzlog* log = gzlog_open(argv[1]);
  char line[4096];
  for (size_t size; (size = fread(line, 1, sizeof line, stdin)) > 0;) gzlog_write(log, line, size);
  return gzlog_compress(log) || gzlog_close(log);
}""")
    flags = [f"--source={GUN.with_name('gzlog.c')}", f"--cflags=-I{GUN.parent} -lz"]
    flags += ["--args=notes", f"--stdin={GUN}", "--steps=3", "--seed=1", "--output=best"]
    result = spotter_json("tune", environment, "--benchmark=main.c", *flags)
    assert result["best"] < result["baseline"]
    assert result["validation"].startswith("PASS") and "wrote 2 files" in result["validation"]

    subprocess.check_call(result["command"], shell=True)
    built = "obj.o" if environment == "gcc-v0" else "output.bc"
    subprocess.check_call([shlex.split(result["command"])[0], built, "-lz", "-o", "logger"])
    subprocess.run(["./logger", "diary"], input=b"dear diary", check=True)
    assert gzip.decompress(Path("diary.gz").read_bytes()) == b"dear diary"


@pytest.mark.prefix
def test_a_cc_program_can_tune(build_cc):
    program = build_cc(Path(__file__).with_name("hosts") / "tune.cc", "spotter")
    baseline, best = map(int, subprocess.check_output([program, GUN, "best.o"]).split())

    assert Path("best.o").stat().st_size == best < baseline
    assert_still_decompresses("gcc", "best.o")
