import os
import pickle
import signal

import pytest
from conftest import needs, python_service

import gym_spotter as spotter


@pytest.fixture
def counting(faulty):
    del faulty["observation_space"]
    return faulty | {"action_space": "risky"}


def test_a_search_reports_its_progress_and_its_result_can_be_replayed(counting):
    seen = []
    result = spotter.tune(**counting, steps=60, seed=1, progress=seen.append)
    assert result.best > result.baseline == 0
    assert (result.steps, result.history[0]) == (60, (0, 0))
    assert [best for _, best in result.history] == sorted({best for _, best in result.history})
    assert seen[-1] == (1, 60, 0, result.best)
    assert pickle.loads(pickle.dumps(result)) == result
    assert "60 candidates" in str(result)
    assert "60 candidates" in result._repr_html_()
    with spotter.make(**counting) as env:
        env.reset(action_space=result.action_space)
        assert env.multistep(result.actions)[1] == result.best


def test_an_interrupt_keeps_the_best_so_far(counting):
    sent = []

    def interrupt_once(progress):
        if progress.best > 0 and not sent:
            sent.append(progress)
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt) as caught:
        spotter.tune(**counting, time=3600, progress=interrupt_once)
    assert caught.value.result.best > 0
    assert "until interrupted" in str(caught.value)


@needs("gcc")
def test_a_real_compiler_writes_its_winner(tmp_path):
    (tmp_path / "f.c").write_text("int f(int x) { return x * N; }\n")
    result = spotter.tune(
        "gcc-v0", benchmark=tmp_path / "f.c", cflags="-DN=7", steps=5, output=tmp_path / "f.o"
    )
    assert (tmp_path / "f.o").stat().st_size == result.best <= result.baseline
    assert "-DN=7" in result.command
    assert "-DN=7" in result.reproduce


def test_a_service_with_no_reward_says_what_to_give(counting):
    with pytest.raises(spotter.UsageError, match="maximize= or minimize="):
        spotter.tune(**counting | {"maximize": None})


def test_a_registered_reward_is_not_silently_ignored():
    spotter.register("flops-v0", "loop_tool-v0", reward_space="flops")
    with pytest.raises(spotter.UsageError, match="minimize= or maximize="):
        spotter.tune("flops-v0")


def test_call_timeout_replaces_the_limit_on_a_slow_candidate():
    # Without the option, the candidate would be given up after 5 s.
    options = python_service("StuckCompiler") | {"minimize": "code_size", "search": "greedy"}
    result = spotter.tune(**options, steps=1, call_timeout=5.5)
    assert result.crashes == 1
    assert "5.5" in str(result)
    assert "given up" not in str(result)
