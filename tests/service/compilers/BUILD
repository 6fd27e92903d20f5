# These use the machine's own compilers, and skip those that it lacks.

load("//tools/build:cc.bzl", "spotter_test")

[
    spotter_test(
        name = name,
        # The sanitizer sees none of a compiler, and the runtime has tests of its own.
        tags = ["no_tsan"],
        deps = [
            ":compiler_test",
            "//tests/tools/spotter:command_fixture",
        ],
    )
    for name in [
        "gcc_test",
        "llvm_test",
        "sources_test",
    ]
]

cc_library(
    name = "compiler_test",
    testonly = True,
    hdrs = ["compiler_test.h"],
)
