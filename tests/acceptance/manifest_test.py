"""The installed command finds manifests. examples_test.py follows docs/packaging.md."""

import json
import shutil
import subprocess

import pytest

SPLIT = {
    "version": 1,
    "id": "split-v0",
    "base": "loop_tool-v0",
    "action_space": "split",
    "benchmark": "benchmark://loop_tool-cpu-v0/64",
}


@pytest.fixture
def manifests(tmp_path, monkeypatch):
    (directory := tmp_path / "my manifests").mkdir()
    monkeypatch.setenv("SPOTTER_PATH", str(directory))
    return directory


def test_a_malformed_manifest_is_named_and_hides_no_other(manifests, spotter_json):
    (manifests / "good.json").write_text(json.dumps(SPLIT))
    (manifests / "bad.json").write_text(json.dumps(SPLIT | {"id": "bad-v0", "rewards": [{}]}))
    mistake = f'{manifests}/bad.json: the field "rewards[0].name" is missing'

    assert spotter_json("run", "split-v0", "--actions", "split")["actions"] == ["split"]
    assert spotter_json("run", "bad-v0", status=2)["error"]["summary"] == mistake
    checkup = spotter_json("doctor")
    assert {"split-v0", "bad-v0"} & set(checkup["environments"]) == {"split-v0"}
    assert mistake in [problem["problem"] for problem in checkup["problems"]]


def test_a_manifest_in_the_current_directory_is_not_read(tmp_path, spotter_json):
    (tmp_path / "split.json").write_text(json.dumps(SPLIT))
    assert spotter_json("run", "split-v0", status=2)["error"]["cause"] == "USAGE"


def test_a_manifests_text_cannot_control_the_terminal(manifests, spotter_command):
    (manifests / "a.json").write_text(json.dumps(SPLIT | {"description": "mine\x1b[2J"}))
    (manifests / "b\x1b[2J.json").write_text(json.dumps({"id": "b-v0", "\x1b[2J": 1}))
    for arguments in (["doctor"], ["run", "b-v0"], ["run", "none-v0"]):
        done = subprocess.run([spotter_command, *arguments], capture_output=True, timeout=300)
        assert b"[2J" in done.stdout + done.stderr
        assert b"\x1b" not in done.stdout + done.stderr


@pytest.mark.prefix
def test_a_service_is_found_beside_its_manifest_in_the_prefix(prefix, build_example, tmp_path):
    own = shutil.copytree(prefix, tmp_path / "prefix", symlinks=True)
    (directory := own / "share/spotter/environments").mkdir(parents=True, exist_ok=True)
    shutil.copy(build_example("counter_service", "spotter_service"), directory)
    manifest = {"id": "counter-v0", "command": ["./counter_service"]}
    (directory / "counter.json").write_text(
        json.dumps(manifest | {"rewards": [{"name": "distance"}]})
    )

    command = [own / "bin/spotter", "run", "--json", "counter-v0", "--actions", "add,double"]
    assert json.loads(subprocess.check_output(command, timeout=300))["reward"] == 3
