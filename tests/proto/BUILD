load("//tests/support:test.bzl", "spotter_test")

spotter_test(
    name = "frame_test",
    deps = ["//proto:frame"],
)
