load("//tools/build:cc.bzl", "spotter_test")

spotter_test(
    name = "frame_test",
    deps = ["//proto:frame"],
)
