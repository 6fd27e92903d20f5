"""Tunes five programs for speed, and prints what each environment gains over -O3.

Usage: tune_speed.py SECONDS. It needs Debian's zlib1g-dev and libstb-dev, and an idle machine.
docs/performance.md gives the results.
"""

import sys
import tempfile
from pathlib import Path

from real_programs import ZLIB

import gym_spotter as spotter

# Each of stb's libraries gets a main(), which works on a patterned image and prints what it made.
DRIVER = """
#include <stdio.h>
#include <string.h>
#define STB_{macro}_IMPLEMENTATION
#include <stb/stb_{library}.h>
static unsigned char in[1 << 20], out[1 << 20];
int main(void) {{
  for (int i = 0; i < sizeof in; i++) in[i] = (i >> 3) * (i >> 11) + i % 7;
  for (int turn = 0; turn < 3; turn++) {work}
  fwrite(out, 1, sizeof out, stdout);
}}
"""
WORK = {
    "dxt": "for (int i = 0; i < 1 << 14; i++)"
    " stb_compress_dxt_block(out + 16 * i, in + 64 * i, 1, STB_DXT_HIGHQUAL);",
    "image_resize": "stbir_resize_uint8(in, 512, 512, 0, out, 500, 500, 0, 4);",
    "perlin": "for (int i = 0; i < 1 << 17; i++)"
    " out[i] = 128 + 60 * stb_perlin_fbm_noise3(i / 99.f, in[i] / 9.f, 0, 2, .5f, 6);",
    "sprintf": "for (int i = 0; i < 1 << 17; i++)"
    ' stbsp_sprintf((char *)out + 4 * i, "%d %g %#x", i, i / 7., in[i]);',
}


def write_programs(directory: Path) -> dict[str, spotter.Benchmark]:
    programs = {"enough": spotter.Benchmark.from_file(ZLIB / "enough.c", args=["150", "8", "13"])}
    for library, work in WORK.items():
        path = directory / f"{library}.c"
        path.write_text(DRIVER.format(macro=library.upper(), library=library, work=work))
        programs[f"stb_{library}"] = spotter.Benchmark.from_file(path, "-lm")
    return programs


def describe(result: spotter.TuneResult) -> str:
    gain = "No gain"
    if result.best < result.baseline:
        gain = f"{1 - result.best / result.baseline:.1%} ± {result.noise or 0:.1%}"
    return f"{1000 * result.baseline:.0f} | {gain} | {result.steps}"


def main() -> None:
    environments = ["llvm-v0", "gcc-v0"]
    columns = [f"{name}: `-O3`, ms | Time saved | Candidates" for name in environments]
    print("| Program |", " | ".join(columns), "|\n" + "|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as directory:
        for name, program in write_programs(Path(directory)).items():
            results = [
                spotter.tune(
                    environment,
                    benchmark=program,
                    optimize_for="speed",
                    time=float(sys.argv[1]),
                    seed=1,
                    progress=False,
                )
                for environment in environments
            ]
            print(*results, sep="\n", file=sys.stderr)
            print(f"| {name} |", " | ".join(map(describe, results)), "|", flush=True)


if __name__ == "__main__":
    main()
