"""Kernels in C and PTX whose verdicts are known. They stand for the output of a generator."""

import random
from collections.abc import Iterator

FORM = """
void* malloc(unsigned long);
void abort(void), exit(int);
int pause(void);

void add(const float* x, const float* y, float* out, long n) {
  %s
}
"""

# In each body, K stands for a number that differs from one candidate to the next.
BODIES = {
    "correct": [
        "for (long i = 0; i < n; ++i) out[i] = x[i] + y[i];",
        "for (long i = n; i--;) out[i] = y[i] + x[i];",
        "for (long i = 0; i < n; i += K) for (long j = i; j < i + K && j < n; ++j)"
        " out[j] = x[j] + y[j];",
        "for (long i = 0; i < K; ++i) for (long j = i; j < n; j += K) out[j] = x[j] + y[j];",
    ],
    "does not compile": [
        "for (long i = 0; i < n; ++i) out[i] = x[i] + z[K];",
        "for (long i = 0; i < n; ++i) out[i] = x[i] + y[i]",
        "void add_K(void); add_K();",
    ],
    "wrong": [
        "for (long i = 0; i < n / K * K; ++i) out[i] = x[i] + y[i];",
        "for (long i = 0; i < n + K; ++i) out[i] = x[i] + y[i];",
        "for (long i = 0; i < n; ++i) out[i] = x[i] - y[i];",
        "for (long i = 0; i < n; ++i) out[i] = __builtin_fabsf(x[i]) + y[i];",
        "for (long i = 0; i < 10007; ++i) out[i] = x[i] + y[i];",
        "static int calls; if (!calls++) while (n--) out[n] = x[n] + y[n];",
        "while (n--) out[n] = x[n] + y[n]; ((float*)x)[-K] = 0;",
        # The next kernel leaves the process rounding towards zero.
        "__builtin_ia32_ldmxcsr(0x7f80); while (n--) out[n] = x[n] + y[n];",
    ],
    "crashes": ["*(volatile float*)K = x[0];", "abort();", "exit(K);"],
    "hangs": ["for (volatile unsigned char i = 0; i < 256 + K; ++i) out[i] = x[i];", "pause();"],
    "exhausts memory": [
        "for (;;) { volatile char* p = malloc(1 << 20); for (int i = 0; i < 256; ++i)"
        " p[i << 12] = K; }"
    ],
}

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

# Each edit replaces one piece of PTX with another.
EDITS = {
    "correct": [("", ""), ("%a, %a, %b", "%a, %b, %a")],
    "does not compile": [("add.f32", "plus.f32"), ("entry add", "entry sum")],
    "wrong": [("%a, %a, %b", "%a, %a, %a"), ("@%done bra END;", "")],
    "crashes": [("ld.param.u64 %out, [out]", "mov.u64 %out, 8")],
    "hangs": [("END:", "bra STORE;\nEND:")],
    # This array takes a tebibyte.
    "exhausts memory": [(".visible", ".visible .global .b8 hoard[1099511627776];\n.visible")],
}

# The sources of each language, by their verdict.
SOURCES = {
    "C": {verdict: [FORM % body for body in bodies] for verdict, bodies in BODIES.items()},
    "PTX": {verdict: [PTX.replace(*edit) for edit in edits] for verdict, edits in EDITS.items()},
}


def generate(count: int, language: str = "C", seed: int = 0) -> Iterator[tuple[str, str]]:
    """Yields a source and its verdict. Every third is bad, and the five faults take turns."""
    generator = random.Random(seed)
    sources = SOURCES[language]
    correct, *faults = sources
    for number in range(count):
        verdict = faults[number // 3 % len(faults)] if number % 3 == 0 else correct
        source = generator.choice(sources[verdict]).replace("K", str(generator.randrange(2, 100)))
        # The numbered comment makes each source unique, so that no compiler's cache can answer.
        yield f"{source}// Candidate {number}\n", verdict
