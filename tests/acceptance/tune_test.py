"""The main job, on a program that we did not write: gun.c, the gunzip among zlib's examples."""

import gzip
import shlex
import subprocess
from pathlib import Path

import pytest

GUN = Path("/usr/share/doc/zlib1g-dev/examples/gun.c")


def tune(spotter_json, environment, steps, output):
    """Searches, checks that it gained, and runs the printed command as a person would paste it."""
    flags = [f"--benchmark={GUN}", "--cflags=-lz", f"--steps={steps}", "--seed=1"]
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


@pytest.mark.prefix
def test_a_cc_program_can_tune(build_cc):
    program = build_cc(Path(__file__).with_name("hosts") / "tune.cc", "spotter")
    baseline, best = map(int, subprocess.check_output([program, GUN, "best.o"]).split())

    assert Path("best.o").stat().st_size == best < baseline
    assert_still_decompresses("gcc", "best.o")
