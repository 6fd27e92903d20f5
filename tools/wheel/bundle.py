"""Copies Spotter's binaries into the package, with every library that they need but the C library.

A process that imports the package may hold other versions of those libraries already: PyTorch loads
the system's libstdc++, and Python its libcrypto. So our copies must share nothing with them.
auditwheel would rename most, but never libstdc++, which it expects the system to have.
"""

import argparse
import os
import shutil
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from notices import notice_for

# A process can have only one unwinder, and every system's is new enough.
FROM_SYSTEM = {"libgcc_s.so.1"}

# Boost.Process names these 40 MB, and uses none of them.
UNUSED = ("libboost_regex.", "libicu")

SHT_DYNSYM = 11
STB_WEAK = 2
STB_GNU_UNIQUE = 10
SYMBOL_SIZE = 24


def isolate_symbols(path: Path) -> None:
    """Keeps the loader from joining this file's symbols with those of another C++ runtime."""
    image = bytearray(path.read_bytes())
    (table,) = struct.unpack_from("<Q", image, 0x28)
    entry_size, count = struct.unpack_from("<HH", image, 0x3A)
    sections = [
        struct.unpack_from("<4xI16xQQI", image, table + i * entry_size) for i in range(count)
    ]
    for kind, start, size, link in sections:
        if kind != SHT_DYNSYM:
            continue
        # There is one of each unique symbol in a process, whatever its library or version.
        for info in range(start + 4, start + size, SYMBOL_SIZE):
            if image[info] >> 4 == STB_GNU_UNIQUE:
                image[info] = STB_WEAK << 4 | image[info] & 0xF
        # Versions are matched by name, in any library that was loaded globally.
        names = slice(sections[link][1], sections[link][1] + sections[link][2])
        image[names] = image[names].replace(b"\0GLIBCXX_", b"\0SPOTCXX_")
        image[names] = image[names].replace(b"\0CXXABI_", b"\0SPOTAB_")
    path.write_bytes(image)


class Bundler:
    def __init__(self, conda: Path, libraries: Path, suffix: str) -> None:
        """Copies of conda's libraries go in `libraries`, with `suffix` in their names."""
        self.conda = conda
        self.libraries = libraries
        self.suffix = suffix

    def private_name(self, library: str) -> str:
        return library.replace(".so", f"{self.suffix}.so", 1)

    def run(self, tool: str, *arguments: str | Path) -> str:
        return subprocess.check_output([self.conda / "bin" / tool, *arguments], text=True)

    def needs(self, binary: Path) -> list[str]:
        """The libraries of conda's that `binary` names."""
        return [
            name
            for name in self.run("patchelf", "--print-needed", binary).split()
            if name not in FROM_SYSTEM and (self.conda / "lib" / name).exists()
        ]

    def uses(self, binary: Path) -> list[str]:
        return [name for name in self.needs(binary) if not name.startswith(UNUSED)]

    def all_used(self, binaries: list[Path]) -> set[str]:
        found: set[str] = set()
        while new := {name for binary in binaries for name in self.uses(binary)} - found:
            found |= new
            binaries = [self.conda / "lib" / name for name in new]
        return found

    def install(self, source: Path, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
        target.chmod(0o755)
        borrowed = source.is_relative_to(self.conda / "lib")
        # Our own symbols stay, since they name the frames of a crash's stack.
        self.run("x86_64-conda-linux-gnu-strip", "--strip-all" if borrowed else "-g", target)
        isolate_symbols(target)
        # patchelf makes one kind of change at a time.
        used = self.uses(source)
        for name in set(self.needs(source)).difference(used):
            self.run("patchelf", "--remove-needed", name, target)
        renames = [
            word for name in used for word in ("--replace-needed", name, self.private_name(name))
        ]
        if renames:
            self.run("patchelf", *renames, target)
        if borrowed:
            self.run("patchelf", "--set-soname", target.name, target)
        search = f"$ORIGIN/{os.path.relpath(self.libraries, target.parent)}"
        self.run("patchelf", "--force-rpath", "--set-rpath", search, target)

    def install_all(self, targets: dict[Path, Path]) -> set[str]:
        """Installs each binary at its target, with the libraries it uses. Returns their names."""
        borrowed = self.all_used(list(targets))
        targets = targets | {
            self.conda / "lib" / name: self.libraries / self.private_name(name) for name in borrowed
        }
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            list(threads.map(self.install, targets, targets.values()))
        return borrowed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conda", type=Path, required=True)
    parser.add_argument("--nanobind", type=Path, required=True)
    parser.add_argument("--package", type=Path, required=True)
    places = {
        "bin": "_bundle/bin",
        "lib": "_bundle/lib",
        "libexec": "_bundle/libexec/spotter",
        "modules": ".",
    }
    for kind in places:
        parser.add_argument(f"--{kind}", type=Path, nargs="+", required=True)
    given = parser.parse_args()

    bundler = Bundler(given.conda, given.package / places["lib"], suffix="-spotter")
    targets = {
        source: given.package / place / source.name
        for kind, place in places.items()
        for source in getattr(given, kind)
    }
    borrowed = bundler.install_all(targets)
    notice = notice_for(borrowed, given.conda, given.nanobind)
    (given.package / "_bundle/THIRD_PARTY.txt").write_text(notice, "utf-8")


if __name__ == "__main__":
    main()
