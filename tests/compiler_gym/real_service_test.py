"""Checks Spotter against the real CompilerGym 0.2.5, whose wheel this downloads.

Run it with `.ci/run compiler_gym`.

CompilerGym's service listens on every interface, so it only ever runs in a network namespace
that is made here and has nothing but loopback.
"""

import ast
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

WHEEL = "compiler_gym-0.2.5-py3-none-manylinux2014_x86_64.whl"
WHEEL_SHA256 = "49a335c925ccc493c2e1b801867986982f0c7dd500041775fa6b3247b1d54ccf"
ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
]


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    cache = Path(os.environ["WHEELS"])
    directory = tmp_path_factory.mktemp("wheel")
    wheel = cache / WHEEL
    if not wheel.exists():
        download = ["download", "--quiet", "--no-deps", "--only-binary=:all:", "--dest", cache]
        subprocess.run([sys.executable, "-m", "pip", *download, "compiler_gym==0.2.5"], check=True)
    if hashlib.sha256(wheel.read_bytes()).hexdigest() != WHEEL_SHA256:
        raise RuntimeError(f"{wheel} is not the published wheel; delete it and run again")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(directory)
    return directory / "compiler_gym-0.2.5.data/purelib/compiler_gym"


def wire_facts(descriptor_text):
    """Reduces a FileDescriptorProto in text form to the set of things that it declares."""
    facts = set()
    open_blocks = [[]]
    for line in map(str.strip, descriptor_text.splitlines()):
        if line.endswith("{"):
            open_blocks.append([line])
        elif line == "}":
            block = open_blocks.pop()
            owners = tuple(outer[1] for outer in open_blocks[1:] if len(outer) > 1)
            if block[0] != "options {":
                facts.add((owners, tuple(block)))
        elif not line.startswith("json_name"):
            open_blocks[-1].append(line)
    return facts | {line for line in open_blocks[0] if re.match("package|syntax", line)}


@pytest.fixture
def crc32(package):
    return package / "third_party/cbench/cbench-v1/crc32.bc"


@pytest.fixture
def tools(tmp_path):
    """The programs that the service runs, where CompilerGym's client would download them."""
    directory = tmp_path / ".local/share/compiler_gym/llvm-v0/bin"
    directory.mkdir(parents=True)
    for name in ["clang", "llvm-size"]:
        (directory / name).symlink_to(shutil.which(name))
    return directory


@pytest.fixture
def spotter(package, tools, tmp_path):
    service = package / "envs/llvm/service/compiler_gym-llvm-service"
    service.chmod(0o755)
    scratch = tmp_path / "tmp"
    scratch.mkdir()

    def run(*args, exit_code=0):
        result = subprocess.run(
            [*ISOLATED, os.environ["SPOTTER"], *args, "--json", "--", service],
            env={"PATH": os.environ["PATH"] + ":/usr/sbin", "HOME": tmp_path, "TMPDIR": scratch},
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert result.returncode == exit_code, result.stdout + result.stderr
        assert list(scratch.iterdir()) == []
        assert "for other machines too" not in result.stderr
        return json.loads(result.stdout) | {"stderr": result.stderr}

    return run


def protoc(*args, data=b""):
    command = [os.environ["PROTOC"], *args]
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout


def decode(message_type, data):
    schema = "google/protobuf/descriptor.proto"
    return protoc(f"--decode=google.protobuf.{message_type}", schema, data=data).decode()


def test_protocol_is_identical_on_the_wire(package):
    module = ast.parse((package / "service/proto/compiler_gym_service_pb2.py").read_text())
    [descriptor] = [
        node.value.value
        for node in ast.walk(module)
        if isinstance(node, ast.keyword) and node.arg == "serialized_pb"
    ]
    theirs = wire_facts(decode("FileDescriptorProto", descriptor))

    files = decode("FileDescriptorSet", protoc("-o/dev/stdout", "proto/compiler_gym.proto"))
    ours = wire_facts("\n".join(files.splitlines()[1:-1]))

    assert len(theirs) > 200
    assert ours == theirs


def test_mem2reg_lowers_the_instruction_count(spotter, crc32):
    run = ["run", "--benchmark", crc32, "--observe", "IrInstructionCount"]
    before = spotter(*run)["observations"]["IrInstructionCount"]
    result = spotter(*run, "--actions", "-mem2reg")
    after = result["observations"]["IrInstructionCount"]
    assert after < before
    assert result["reward"] == before - after


def test_tune_finds_a_smaller_program(spotter, crc32):
    result = spotter("tune", "--benchmark", crc32, "--steps", "50", "--seed", "1")
    assert result["metric"] == "IrInstructionCount"
    assert result["best"] < result["baseline"]


def test_missing_tools_are_named(spotter, crc32, tools):
    shutil.rmtree(tools)
    assert "llvm-size" in spotter("run", "--benchmark", crc32, exit_code=1)["error"]["hint"]


def test_a_file_that_is_not_bitcode_is_refused(spotter):
    assert spotter("run", "--benchmark", __file__, exit_code=1)["error"]["cause"] == "REJECTED"


def test_verbose_shows_its_calls(spotter, crc32):
    assert "StartSession" in spotter("run", "-v", "--benchmark", crc32)["stderr"]


def test_check_passes_it(spotter, crc32):
    checks = spotter("check", "--benchmark", crc32, "--observe", "Autophase,IrSha1")["checks"]
    assert {check["result"] for check in checks} == {"PASS"}


def test_a_hang_has_a_stack(spotter, crc32, tools):
    (tools / "clang").unlink()
    (tools / "clang").write_text("#!/bin/sh\nexec sleep 1000\n")
    (tools / "clang").chmod(0o755)
    error = spotter("run", "--benchmark", crc32, "--call-timeout", "3s", exit_code=1)["error"]
    assert error["cause"] == "TIMED_OUT"
    assert "compiler_gym::llvm_service::" in error["stack"]


@pytest.mark.parametrize(
    "actions",
    ["", "-mem2reg,-instcombine,-simplifycfg", "-sroa,-inline,-gvn,-loop-rotate,-loop-unroll"],
)
def test_features_match_on_bitcode_that_both_read(spotter, crc32, tmp_path, actions):
    bitcode = tmp_path / "theirs.bc"
    observe = ["--observe", "Autophase,InstCount,Ir"]
    steps = [f"--actions={actions}"] if actions else []
    theirs = spotter("run", "--benchmark", crc32, *steps, *observe, "--save", f"Bitcode={bitcode}")
    expected = theirs["observations"]
    their_ir = expected.pop("Ir")
    assert sum(expected["InstCount"]) > 0
    for version in ["14", "19", "22"]:
        command = ["run", "llvm-v0", "--compiler", version, "--benchmark", bitcode, "--json"]
        output = subprocess.check_output([os.environ["SPOTTER"], *command, *observe])
        ours = json.loads(output)["observations"]
        our_ir = ours.pop("Ir")
        if version == "22":
            # Its reader takes the size from each lifetime marker, and leaves more declarations.
            extra = our_ir.count("\ndeclare ") - their_ir.count("\ndeclare ")
            ours["InstCount"][2] -= extra
            ours["Autophase"][53] -= extra
            ours["Autophase"][20] += their_ir.count("call void @llvm.lifetime")
        assert ours == expected, version
