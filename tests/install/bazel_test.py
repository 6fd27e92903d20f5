"""Another Bazel workspace builds against the install in $PREFIX, as docs/linking.md says.

The workspace uses the machine's compiler and has no network. `.ci/run prefix` runs this file.
"""

import os
import shutil
import subprocess
from pathlib import Path

import consumer
import pytest

PREFIX = Path(os.environ["PREFIX"])
MODULE, WORKSPACE, BUILD = consumer.blocks("linking.md", "starlark")
STUBS = consumer.ROOT / "tools/build/stubs"
# Bazel itself depends on these modules, and would download them.
BAZELS_MODULES = (
    *("apple_support", "buildozer", "protobuf", "rules_cc", "rules_java", "rules_license"),
    *("rules_proto", "rules_python", "zlib"),
)
# Bazel's own copy of `platforms` has no MODULE.bazel.
PLATFORMS_MODULE = """
module(name = "platforms")
bazel_dep(name = "rules_license")
use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")
"""


@pytest.fixture
def workspace(tmp_path: Path) -> Path:
    directory = tmp_path / "workspace"
    directory.mkdir()
    consumer.write_sources(directory)
    (directory / "BUILD").write_text(BUILD)
    return directory


def bazel(workspace: Path, *arguments: str) -> str:
    output_base = f"--output_base={workspace.parent}/output"
    command = [consumer.ROOT / "tools/bazel", "--batch", output_base, *arguments]
    return subprocess.check_output(command, cwd=workspace, text=True, timeout=300)


def build(workspace: Path, *arguments: str) -> Path:
    flags = ["--experimental_repository_disable_download", f"--sandbox_add_mount_pair={PREFIX}"]
    bazel(workspace, "build", "--noshow_progress", *flags, *arguments)
    return workspace / "bazel-bin"


def stand_in(directory: Path, module: str) -> str:
    """Makes an empty module, and returns the flag that has Bazel use it."""
    shutil.copytree(STUBS, directory / module)
    (directory / module / "MODULE.bazel").write_text(f'module(name = "{module}")\n')
    return f"--override_module={module}={directory / module}"


def test_a_module_builds_each_kind_of_program(workspace: Path, tmp_path: Path) -> None:
    (workspace / "MODULE.bazel").write_text(MODULE.replace("PREFIX", str(PREFIX)))
    (workspace / "WORKSPACE.bzlmod").touch()
    flags = [stand_in(tmp_path, module) for module in (*BAZELS_MODULES, "platforms")]
    # Toolchains need the real `platforms`, of which Bazel carries a copy.
    conda = consumer.output_of(
        consumer.ROOT / "tools/build/conda_env", consumer.ROOT / "environment.yml"
    )
    [platforms] = Path(conda.strip()).glob("share/bazel/install/*/platforms")
    shutil.copytree(platforms, tmp_path / "platforms", dirs_exist_ok=True)
    (tmp_path / "platforms/MODULE.bazel").write_text(PLATFORMS_MODULE)

    built = build(workspace, f"--registry={tmp_path.as_uri()}", *flags, "//:all")
    consumer.check_programs(built, PREFIX / "bin/spotter")


def test_a_workspace_file_works_too(workspace: Path) -> None:
    (workspace / "WORKSPACE").write_text(WORKSPACE.replace("PREFIX", str(PREFIX)))
    flags = [
        f"--override_repository={name}={STUBS}"
        for name in ("bazel_skylib", "rules_cc", "rules_python")
    ]
    consumer.check_c_app(build(workspace, "--noenable_bzlmod", *flags, "//:c_app"))
