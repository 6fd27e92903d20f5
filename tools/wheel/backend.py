"""The build backend: Hatchling, and then auditwheel, which checks the wheel and tags it."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling import build
from hatchling.build import build_sdist

__all__ = ["build_editable", "build_sdist", "build_wheel"]

# environment.yml's sysroot. Ubuntu 22.04 has glibc 2.35.
PLATFORM = "manylinux_2_28_x86_64"


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        untagged = Path(scratch, build.build_wheel(scratch, config_settings, metadata_directory))
        conda = subprocess.check_output(["tools/build/conda_env", "environment.yml"], text=True)
        repair = ["repair", "--plat", PLATFORM, "--only-plat", "--wheel-dir", f"{scratch}/tagged"]
        subprocess.run(
            [sys.executable, "-m", "auditwheel", *repair, str(untagged)],
            # It looks for patchelf.
            env=os.environ | {"PATH": f"{conda.strip()}/bin{os.pathsep}{os.environ['PATH']}"},
            check=True,
        )
        [tagged] = Path(scratch, "tagged").iterdir()
        shutil.copy(tagged, wheel_directory)
        return tagged.name


def build_editable(*arguments: object, **keywords: object) -> str:
    raise SystemExit("gym-spotter has native files, so it cannot be editable. Leave out -e.")
