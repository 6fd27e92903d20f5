"""Installs libspotter_c.so with copies of its libraries that share no symbol with the host program.

The wheel's copies have private file names, which is enough for a module that Python loads. But a
program that links libspotter_c.so puts those copies in the same scope as its own Protobuf, zlib and
C++ runtime, where the loader binds each name to its first definition. So every symbol that the
copies define gets a private name too.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

from bundle import Bundler

PREFIX = "spotter_private_"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag in ("--conda", "--patchelf", "--library", "--lib-directory"):
        parser.add_argument(flag, type=Path, required=True)
    given = parser.parse_args()

    # The wheel may be in the same process, so these copies cannot have the file names of its own.
    bundler = Bundler(given.conda, given.lib_directory / "spotter/c", suffix="-spotter-c")
    library = given.lib_directory / given.library.name
    bundler.install_all({given.library: library})

    copies = sorted(bundler.libraries.iterdir())
    flags = ["--dynamic", "--defined-only", "--just-symbols", "--without-symbol-versions"]
    defined = set(bundler.run("x86_64-conda-linux-gnu-nm", *flags, *copies).split())
    with tempfile.NamedTemporaryFile("w") as renames:
        renames.writelines(f"{name} {PREFIX}{name}\n" for name in sorted(defined))
        renames.flush()
        subprocess.check_call(
            [given.patchelf, "--rename-dynamic-symbols", renames.name, library, *copies]
        )


if __name__ == "__main__":
    main()
