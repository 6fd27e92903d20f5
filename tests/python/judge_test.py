"""examples/kernel_judge gives each kind of candidate its verdict, one after another."""

import importlib
import os
from pathlib import Path

import pytest
from conftest import FAKE_GPU, SECONDS, needs


@pytest.fixture
def judge(monkeypatch):
    monkeypatch.syspath_prepend("examples/kernel_judge")
    return importlib.import_module("judge")


@pytest.mark.parametrize("language", [pytest.param("C", marks=needs("cc")), "PTX"])
def test_every_kind_of_kernel(judge, language):
    sources = importlib.import_module("candidates").SOURCES[language]
    options = {"device": "cpu"} if language == "C" else {"device": "cuda", "variables": FAKE_GPU}
    good = sources["correct"][0]
    with judge.make(**options) as env:
        assert env.observation["language"] == language
        for expected, each in sources.items():
            timeout = 1 if expected == "hangs" else SECONDS
            for source in each:
                found = judge.verdict(env, source.replace("K", "8"), timeout)
                assert found["verdict"] == expected, source
                assert judge.verdict(env, good, SECONDS)["seconds"] > 0


@needs("cc")
def test_two_kernels_in_one_process_are_told_apart(judge):
    candidates = importlib.import_module("candidates")
    sources = [candidates.FORM % candidates.BODIES["correct"][0], candidates.FORM % ""]
    with judge.make(device="cpu") as env:
        assert env.multistep(sources)[4]["verdict"] == "wrong"


@needs("cc")
def test_a_compiler_that_is_killed_leaves_no_file(judge, fifo):
    with judge.make(device="cpu") as env:
        assert judge.verdict(env, f'#include "{fifo}"', 1)["verdict"] == "hangs"
    assert list(Path(os.environ["TMPDIR"]).glob("cc*")) == []


def test_a_gpu_that_is_full_fails_the_judge_and_not_a_candidate(judge):
    with pytest.raises(judge.spotter.ServiceError, match="cuMemAlloc"):
        judge.make(device="cuda", variables=FAKE_GPU | {"FAKE_GPU_USED": str(16 << 10)})
