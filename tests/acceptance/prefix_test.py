"""The installed C++ prefix stands alone, and programs build against it in each way."""

import re
import subprocess
from pathlib import Path

import consumer
import pytest

pytestmark = pytest.mark.prefix

GLIBC = re.compile(r"lib(c|m|dl|pthread|resolv|rt)\.so\.\d")


def needed_from_outside(prefix, binaries):
    listing = subprocess.check_output(["ldd", *binaries], text=True)
    assert "not found" not in listing
    needed = set(re.findall(r"(\S+) => (.+) \(0x", listing))
    assert needed
    return {
        name
        for name, path in needed
        if not GLIBC.fullmatch(name) and not Path(path).resolve().is_relative_to(prefix.resolve())
    }


def test_it_holds_every_library_that_it_needs_but_glibc(prefix):
    patterns = ("bin/*", "libexec/spotter/*", "lib/*.so")
    binaries = {path for pattern in patterns for path in prefix.glob(pattern)}
    c_api = prefix / "lib/libspotter_c.so"
    assert needed_from_outside(prefix, binaries - {c_api}) == set()
    # A process can have only one unwinder, so the C API must use its host's.
    assert needed_from_outside(prefix, [c_api]) == {"libgcc_s.so.1"}


@pytest.mark.parametrize("package", ["spotter", "spotter_service"])
def test_it_leaves_its_users_assertions_on(prefix, package):
    assert "NDEBUG" not in (prefix / f"lib/pkgconfig/{package}.pc").read_text()


def test_the_example_host_runs_an_episode(build_example):
    assert "reward:" in subprocess.check_output([build_example("episode", "spotter")], text=True)


def test_the_example_service_answers_over_grpc(build_example, spotter_command):
    service = build_example("counter_service", "spotter_service")
    flags = ["--transport=grpc", "--actions=add,double", "--observe=distance"]
    output = subprocess.check_output([spotter_command, "run", *flags, "--", service], text=True)
    assert re.search(r"distance +96", output)


@pytest.mark.parametrize("way", ["find_package(Spotter", "pkg_check_modules"])
def test_a_cmake_project_builds_each_kind_of_program(way, prefix, spotter_command, tmp_path):
    [project] = [block for block in consumer.blocks("linking.md", "cmake") if way in block]
    (tmp_path / "CMakeLists.txt").write_text(project)
    consumer.write_sources(tmp_path)
    # In CI the prefix is a link to a path with a space, which only pkg-config cannot take.
    path = prefix if way == "pkg_check_modules" else prefix.resolve()
    subprocess.check_call(["cmake", "-Werror=dev", "-B", "build", f"-DCMAKE_PREFIX_PATH={path}"])
    subprocess.check_call(["cmake", "--build", "build", "--parallel"])
    consumer.check_programs(tmp_path / "build", spotter_command)


@pytest.mark.parametrize(
    ("wanted", "is_found"),
    [
        ("", True),
        ("0.1", True),
        ("{version} EXACT", True),
        ("0.1...{version}", True),
        ("0.1 EXACT", False),
        ("0.1...<{version}", False),
        ("999", False),
    ],
)
def test_cmake_checks_the_version(wanted, is_found, prefix, spotter_command, tmp_path):
    version = consumer.output_of(spotter_command, "--version").split()[1]
    # A project may look for a package more than once.
    find = f"find_package(Spotter {wanted.format(version=version)} QUIET)\n"
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(example NONE)\n"
        + 2 * find
        + 'message(STATUS "found: ${Spotter_FOUND}")\n'
    )
    output = consumer.output_of("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert f"found: {int(is_found)}" in output
