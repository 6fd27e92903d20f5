load("//tools/build:cc.bzl", "spotter_test")

spotter_test(
    name = "command_test",
    data = [
        "//examples:counter_service",
        "//tools/spotter",
    ],
    deps = ["@conda//:json"],
)

spotter_test(
    name = "search_test",
    deps = ["//tools/spotter:search"],
)
