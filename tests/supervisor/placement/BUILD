load("//tools/build:cc.bzl", "spotter_test")

spotter_test(name = "decide_test")

spotter_test(
    name = "display_test",
    data = ["//tools/spotter"],
    tags = ["no_tsan"],
)

spotter_test(name = "fallback_test")

spotter_test(
    name = "gpu_test",
    deps = ["//tests/fakes:fake_gpus"],
)
