load("//tools/build:cc.bzl", "spotter_test")

spotter_test(
    name = "schedule_test",
    data = ["@conda//:bin/ptxas"],
    env = {
        "LD_LIBRARY_PATH": "tests/fakes",
        "OMP_NUM_THREADS": "3",
        "OMP_WAIT_POLICY": "passive",
    },
    deps = ["//service/loop_tool"],
)

spotter_test(
    name = "service_test",
    data = ["golden.json"],
    deps = ["@conda//:json"],
)
