"""The `spotter` command. It is outside the package, whose imports would slow each start."""

import os
import signal
import sys
from typing import NoReturn


def main() -> NoReturn:
    # Python ignores these signals, and the programs under `spotter exec` would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = f"{__file__.removesuffix('_command.py')}/_bundle/bin/spotter"
    # The command looks for environments among this Python's packages.
    os.environ["SPOTTER_LAUNCHER_PYTHON"] = "\n".join([sys.executable, *sys.path])
    os.execv(program, [program, *sys.argv[1:]])
