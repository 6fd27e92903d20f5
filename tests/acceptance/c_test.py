"""The C API works from C, and beside Debian's Protobuf. c/cases.c holds the assertions."""

import re
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.prefix

SOURCES = Path(__file__).with_name("c")
STRICT_C = ["gcc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]


@pytest.fixture(scope="module")
def passes(build_cc):
    """Says whether a program passes one of the cases."""
    service = build_cc(SOURCES / "service.cc", "spotter_service")

    def run(program, case):
        return subprocess.check_output([program, service, case], text=True, timeout=120) == "ok\n"

    return run


@pytest.fixture(scope="module")
def sanitized(pkg_config, tmp_path_factory):
    program = tmp_path_factory.mktemp("c") / "cases"
    flags = ["-fsanitize=address", *pkg_config("spotter_c")]
    subprocess.check_call([*STRICT_C, SOURCES / "cases.c", *flags, "-o", program])
    return program


@pytest.mark.parametrize(
    "case", ["episode", "reward", "seed", "actions", "values", "crash", "timeout", "misuse", "fork"]
)
def test_a_c_program_passes_without_a_leak(passes, sanitized, case):
    assert passes(sanitized, case)


@pytest.fixture(scope="module")
def objects(prefix, tmp_path_factory):
    """Compiles the program that uses Debian's Protobuf, and the cases for it to call."""
    directory = tmp_path_factory.mktemp("protobuf")
    flags = ["-fPIC", "-Dmain=RunCase", f"-I{prefix}/include"]
    subprocess.check_call([*STRICT_C, *flags, "-c", SOURCES / "cases.c"], cwd=directory)
    subprocess.check_call(["g++", "-c", SOURCES / "with_protobuf.cc"], cwd=directory)
    return directory / "with_protobuf.o", directory / "cases.o"


@pytest.mark.parametrize("order", ["protobuf spotter_c", "spotter_c protobuf"])
def test_it_links_beside_debians_protobuf(passes, objects, pkg_config, order):
    flags = [flag for package in order.split() for flag in pkg_config(package)]
    subprocess.check_call(["g++", *objects, *flags, "-o", "host"])

    loaded = subprocess.check_output(["ldd", "host"], text=True)
    for library in ("libprotobuf.so", "libstdc++.so"):
        assert re.search(rf"=> (/usr)?/lib/\S*/{re.escape(library)}", loaded)
    assert passes("./host", "crash")
    assert passes("./host", "no_memory")


@pytest.mark.parametrize("is_global", [False, True])
def test_it_loads_beside_debians_protobuf(passes, objects, pkg_config, is_global, monkeypatch):
    host, cases = objects
    subprocess.check_call(["g++", host, *pkg_config("protobuf"), "-o", "host"])
    subprocess.check_call(["gcc", "-shared", cases, *pkg_config("spotter_c"), "-o", "plugin.so"])
    monkeypatch.setenv("PLUGIN", "./plugin.so")
    if is_global:
        monkeypatch.setenv("GLOBAL", "1")

    assert passes("./host", "crash")
    assert passes("./host", "no_memory")


def defined_in(*libraries):
    command = ["nm", "--dynamic", "--defined-only", "--just-symbols", *libraries]
    return set(subprocess.check_output(command, text=True).split())


def test_it_exports_the_headers_functions_and_no_name_of_another_library(prefix):
    declared = re.findall(
        r"^\w.* (spotter_\w+)\(", (prefix / "include/spotter/c.h").read_text(), re.M
    )
    assert defined_in(prefix / "lib/libspotter_c.so") == set(declared)
    borrowed = defined_in(*(prefix / "lib/spotter/c").iterdir())
    assert borrowed
    assert [name for name in borrowed if not name.startswith("spotter_private_")] == []
