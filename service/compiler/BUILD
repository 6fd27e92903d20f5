# What gcc-v0 and llvm-v0 share: benchmarks, running programs, and judging what they build.

load("//tools/build:cc.bzl", "spotter_library")

PROGRAMS = glob(["programs/*.c"])

# Writes each program as a C++ initialiser of its name and its text.
genrule(
    name = "embed_programs",
    srcs = PROGRAMS,
    outs = ["programs.inc"],
    cmd = """for f in $(SRCS); do
        printf '{"%s", R"program(' "$$(basename "$$f" .c)"; cat "$$f"; printf ')program"},\\n'
    done >$@""",
)

cc_library(
    name = "programs",
    textual_hdrs = ["programs.inc"],
)

spotter_library(
    name = "compiler",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//service:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":programs",
        "//base",
        "//proto:compiler_flags",
        "//proto:extras",
        "//proto:frame",
        "//proto:source_uri",
        "//proto:spaces",
        "@conda//:crypto",
        "@conda//:re2",
        "@conda//:utf8",
    ],
)
