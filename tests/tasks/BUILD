load("//tools/build:cc.bzl", "spotter_test")

spotter_test(
    name = "search_test",
    deps = ["//tasks"],
)

spotter_test(
    name = "tasks_test",
    deps = ["//tasks"],
)
