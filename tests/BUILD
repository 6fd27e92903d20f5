# The C++ tests. Each file is a target, such as //tests:supervisor/env/pool_test.

load("//tools/build:cc.bzl", "spotter_tests")

COMMAND = [
    "//examples:counter_service",
    "//tools/spotter",
]

spotter_tests(
    name = "library",
    srcs = glob([
        "chaos/*_test.cc",
        "proto/*_test.cc",
        "supervisor/*/*_test.cc",
        "*_test.cc",
    ]),
    data = [
        "supervisor/env/manifest_v1.json",
        "supervisor/report/report_v1.json",
        "//tests/fakes",
    ],
    options = {
        # awkward_host_test has a smaller churn for the sanitizers.
        "supervisor/env/churn_test": {"tags": ["no_sanitizer"]},
        "supervisor/env/namespace_test": {
            "data": COMMAND,
            "tags": ["no_tsan"],
        },
        "supervisor/placement/display_test": {
            "data": COMMAND,
            "tags": ["no_tsan"],
        },
    },
    deps = [
        "//proto:frame",
        "//tests/fakes:fake_gpus",
        "//tests/fuzz:targets",
        "//tests/support",
    ],
)

spotter_tests(
    name = "programs",
    srcs = glob([
        "service/*/*_test.cc",
        "tasks/*_test.cc",
        "tools/*/*_test.cc",
    ]),
    data = COMMAND + [
        "service/loop_tool/golden.json",
        "supervisor/report/report_v1.json",
        "//tests/fakes",
        "@conda//:bin/ptxas",
    ],
    options = {
        # TSan sees nothing of a compiler, and the runtime has tests of its own.
        "service/compilers/gcc_test": {"tags": ["no_tsan"]},
        "service/compilers/llvm_test": {"tags": ["no_tsan"]},
        "service/compilers/programs_test": {"tags": ["no_tsan"]},
        "service/compilers/sources_test": {"tags": ["no_tsan"]},
        "service/loop_tool/schedule_test": {"env": {
            "LD_LIBRARY_PATH": "tests/fakes",
            "OMP_NUM_THREADS": "3",
            "OMP_WAIT_POLICY": "passive",
        }},
    },
    deps = [
        ":fixtures",
        "//service/loop_tool",
        "//service/runtime",
        "//tasks",
        "//tests/support",
    ],
)

cc_library(
    name = "fixtures",
    testonly = True,
    hdrs = [
        "service/compilers/compiler_test.h",
        "tools/spotter/command_fixture.h",
    ],
)
