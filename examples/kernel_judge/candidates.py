"""Kernels in C whose verdicts are known. They stand for the output of a generator."""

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
    ],
    "crashes": ["*(volatile float*)K = x[0];", "abort();", "exit(K);"],
    "hangs": ["for (volatile unsigned char i = 0; i < 256 + K; ++i) out[i] = x[i];", "pause();"],
    "exhausts memory": [
        "for (;;) { volatile char* p = malloc(1 << 20); for (int i = 0; i < 256; ++i)"
        " p[i << 12] = K; }"
    ],
}


def generate(count: int, seed: int = 0) -> Iterator[tuple[str, str]]:
    """Yields a source and its verdict. Every third is bad, and the five faults take turns."""
    generator = random.Random(seed)
    correct, *faults = BODIES
    for number in range(count):
        verdict = faults[number // 3 % len(faults)] if number % 3 == 0 else correct
        body = generator.choice(BODIES[verdict]).replace("K", str(generator.randrange(2, 100)))
        yield FORM % body, verdict
