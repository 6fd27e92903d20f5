"""The wheel's contents, and how it gets on with the other packages of its virtual environment.

That holds the wheel's file in dist/, and the oldest Gymnasium and numpy that it allows in oldest/.
"""

import importlib.metadata
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.python, pytest.mark.usefixtures("only_loopback")]

EXAMPLES = Path(__file__).parents[2] / "examples"
EPISODE = """
import gym_spotter as spotter
with spotter.make("llvm-autophase-ic-v0", transport="grpc") as env:
    env.reset()
    assert env.step("mem2reg")[1] > 0
    try:
        env.step("nope")
    except ValueError:
        print("done")
"""
SYSTEM_RUNTIME = """
import ctypes
runtime = ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)
# Its locale is then set up, and would clash with another's.
runtime._ZNSt6locale7classicEv()
"""


def run(*command, **options):
    return subprocess.check_output(command, text=True, timeout=120, **options)


def test_the_wheel_is_small_tagged_typed_and_needs_little():
    [wheel] = Path(sys.prefix, "dist").glob("gym_spotter-*")
    assert wheel.stat().st_size < 40_000_000
    interface = "cp312-abi3" if sys.version_info >= (3, 12) else "cp31.-cp31."
    assert re.search(f"-{interface}-manylinux_2_28_x86_64.whl$", wheel.name)
    needs = [each for each in importlib.metadata.requires("gym-spotter") if "extra" not in each]
    names = [re.match(r"\w+", each)[0] for each in needs]
    # Gymnasium needs cloudpickle too, so it adds nothing to an install.
    assert names == ["cloudpickle", "gymnasium", "networkx", "numpy"]
    files = {each.name for each in importlib.metadata.files("gym-spotter")}
    assert {"py.typed", "_core.pyi", "THIRD_PARTY.txt", "LICENSE"} <= files
    assert run(sys.executable, "-m", "pip", "check") == "No broken requirements found.\n"


def test_it_carries_the_licences_of_what_it_bundles():
    [notice] = (
        each.read_text()
        for each in importlib.metadata.files("gym-spotter")
        if each.name == "THIRD_PARTY.txt"
    )
    texts = dict(re.findall(r"^==== (\S+) (.*?)(?=^==== |\Z)", notice, re.MULTILINE | re.DOTALL))
    assert "Apache License" in texts["libgrpc"]
    assert "RUNTIME LIBRARY EXCEPTION" in texts["libstdcxx"]
    for compiled_in in ("cli11", "nanobind", "nlohmann_json"):
        assert "Copyright" in texts[compiled_in]


@pytest.mark.parametrize(
    "other", [SYSTEM_RUNTIME, "import grpc, ssl, google.protobuf.any_pb2", "import ray"]
)
def test_it_imports_before_and_after_other_native_code(other):
    assert run(sys.executable, "-c", other + EPISODE) == "done\n"
    assert run(sys.executable, "-c", "import gym_spotter\n" + other + EPISODE) == "done\n"


def test_it_works_with_the_systems_runtime_preloaded():
    preloaded = {**os.environ, "LD_PRELOAD": "libstdc++.so.6"}
    assert run(sys.executable, "-c", EPISODE, env=preloaded) == "done\n"


def test_it_works_with_the_oldest_gymnasium_and_numpy_that_it_allows():
    vector = 'envs = spotter.make_vec("gcc-v0", 2); envs.reset(); envs.step([0, 1]); envs.close()'
    code = f"import gymnasium; print(gymnasium.__version__){EPISODE}{vector}"
    oldest = os.environ | {"PYTHONPATH": f"{sys.prefix}/oldest"}
    assert run(sys.executable, "-c", code, env=oldest) == "1.1.0\ndone\n"


def test_a_python_service_runs_beside_grpcio_and_the_systems_runtime(spotter_command, tmp_path):
    example = (EXAMPLES / "counter_service.py").read_text()
    (tmp_path / "service.py").write_text(f"import grpc\n{SYSTEM_RUNTIME}{example}")
    flags = ["--json", "--device=cpu", "--transport=grpc", "--actions=add", "--observe=distance"]
    output = run(spotter_command, "run", *flags, "--", sys.executable, tmp_path / "service.py")
    assert json.loads(output)["observations"] == {"distance": 98}


def test_it_needs_no_variable_and_no_particular_directory(spotter_command):
    options = {"cwd": "/", "env": {"PATH": "/usr/bin:/bin"}}
    assert run(sys.executable, "-c", EPISODE, **options) == "done\n"
    assert "flops" in run(spotter_command, "run", "loop_tool-v0", "--observe=flops", **options)


def test_the_command_passes_on_no_ignored_signal(spotter_command):
    # Bash lists the signals that it found ignored. gVisor's /proc/self/status does not.
    ignored = ["bash", "-c", "trap -p"]
    assert run(spotter_command, "exec", "--device=cpu", "--", *ignored) == run(*ignored)
