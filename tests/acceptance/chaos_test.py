"""llvm-v0 and gcc-v0 on real programs, while the machine turns against them.

CHAOS_FAULTS and CHAOS_SEED choose a longer run, or another one. chaos/ holds the two programs.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.python, pytest.mark.namespaces]


def test_faults_change_no_result_give_only_true_errors_and_leave_nothing(in_namespaces):
    assert os.geteuid() != 0, "The limit on processes does not bind root."
    seed, count = os.environ.get("CHAOS_SEED", "1"), os.environ.get("CHAOS_FAULTS", "96")
    player = Path(__file__).with_name("chaos") / "player.py"
    command = [*in_namespaces, sys.executable, player, seed, count]
    # The timeout only keeps a hang from stalling the whole suite.
    output = subprocess.check_output(command, timeout=600 + int(count))
    print(output.decode())
    report = json.loads(output)

    assert report["wrong results"] == []
    assert report["untrue errors"] == []
    assert report["left"] == []
    assert sum(report["faults"].values()) == int(count)
    assert len(report["faults"]) == 12
    assert report["recoveries"] > 0
