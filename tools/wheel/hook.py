"""Hatchling's hook: builds the native files with Bazel, and adds them to the wheel."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

STABLE_ABI = (3, 12)


class BazelHook(BuildHookInterface):  # type: ignore[type-arg]
    def bazel(self, *arguments: str) -> str:
        major, minor = min(sys.version_info[:2], STABLE_ABI)
        variables = {
            "SPOTTER_PYTHON": f"{major}.{minor}",
            # This Python has pip, which the build needs if there is no conda.
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
        }
        command = [f"{self.root}/tools/bazel", *arguments]
        return subprocess.check_output(
            command, cwd=self.root, env=os.environ | variables, text=True
        )

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.native = tempfile.TemporaryDirectory()
        root = Path(self.root)
        try:
            self.bazel("build", "//python/gym_spotter:bundle")
            built = Path(self.bazel("info", "bazel-bin").strip(), "python/gym_spotter")
            for source in [*built.glob("*.so"), *built.glob("_bundle/**/*")]:
                if source.is_file():
                    target = self.native.name / source.relative_to(built)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(source, target)
                    target.chmod(0o644 if source.suffix == ".txt" else 0o755)
        finally:
            # Nothing will use the outputs for a clone that pip has made, and is about to remove.
            is_pips = any(part.startswith("pip-") for part in root.parts[-2:])
            self.bazel(*(["clean", "--expunge"] if is_pips else ["shutdown"]))

        python = f"cp3{sys.version_info.minor}"
        interface = "cp312-abi3" if sys.version_info >= STABLE_ABI else f"{python}-{python}"
        build_data.update(pure_python=False, tag=f"{interface}-linux_x86_64")
        build_data["force_include"][self.native.name] = "gym_spotter"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.native.cleanup()
