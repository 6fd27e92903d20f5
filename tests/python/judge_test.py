"""examples/kernel_judge gives each kind of candidate its verdict, one after another."""

import importlib

import pytest
from conftest import FAKE_GPU, SECONDS, needs

PTX = """
.version 7.0
.target sm_70
.address_size 64
.visible .entry add(.param .u64 x, .param .u64 y, .param .u64 out, .param .u64 n)
{
  .reg .pred %done;
  .reg .u32 %r<3>;
  .reg .u64 %i, %n, %x, %y, %out, %block, %width;
  .reg .f32 %a, %b;
  mov.u32 %r0, %ctaid.x;
  mov.u32 %r1, %ntid.x;
  mov.u32 %r2, %tid.x;
  cvt.u64.u32 %block, %r0;
  cvt.u64.u32 %width, %r1;
  cvt.u64.u32 %i, %r2;
  mad.lo.u64 %i, %block, %width, %i;
  ld.param.u64 %n, [n];
  setp.ge.u64 %done, %i, %n;
  @%done bra END;
  ld.param.u64 %x, [x];
  ld.param.u64 %y, [y];
  ld.param.u64 %out, [out];
  mad.lo.u64 %x, %i, 4, %x;
  mad.lo.u64 %y, %i, 4, %y;
  mad.lo.u64 %out, %i, 4, %out;
  ld.global.f32 %a, [%x];
  ld.global.f32 %b, [%y];
  add.f32 %a, %a, %b;
STORE:
  st.global.f32 [%out], %a;
END:
  ret;
}
"""


@pytest.fixture
def judge(monkeypatch):
    monkeypatch.syspath_prepend("examples/kernel_judge")
    return importlib.import_module("judge")


def check_each(judge, env, cases, good):
    for source, expected in cases:
        timeout = 1 if expected == "hangs" else SECONDS
        assert judge.verdict(env, source, timeout)["verdict"] == expected, source
        assert judge.verdict(env, good, SECONDS)["seconds"] > 0


@needs("cc")
def test_every_kind_of_c_kernel(judge):
    candidates = importlib.import_module("candidates")
    cases = [
        (candidates.FORM % body.replace("K", "8"), verdict)
        for verdict, bodies in candidates.BODIES.items()
        for body in bodies
    ]
    with judge.make(device="cpu") as env:
        assert env.observation["language"] == "C"
        check_each(judge, env, cases, good=cases[0][0])


@needs("cc")
def test_two_kernels_in_one_process_are_told_apart(judge):
    candidates = importlib.import_module("candidates")
    sources = [candidates.FORM % candidates.BODIES["correct"][0], candidates.FORM % ""]
    with judge.make(device="cpu") as env:
        assert env.multistep(sources)[4]["verdict"] == "wrong"


def test_every_kind_of_ptx_kernel(judge):
    cases = [
        (PTX.replace("add.f32", "plus.f32"), "does not compile"),
        (PTX.replace("entry add", "entry sum"), "does not compile"),
        (PTX.replace("%a, %a, %b", "%a, %a, %a"), "wrong"),
        (PTX.replace("@%done bra END;", ""), "wrong"),
        (PTX.replace("ld.param.u64 %out, [out]", "mov.u64 %out, 8"), "crashes"),
        (PTX.replace("END:", "bra STORE;\nEND:"), "hangs"),
    ]
    with judge.make(device="cuda", variables=FAKE_GPU) as env:
        assert env.observation["language"] == "PTX"
        check_each(judge, env, cases, good=PTX)
