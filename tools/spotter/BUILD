# The spotter command.

load("//tools/build:cc.bzl", "spotter_binary")

spotter_binary(
    name = "spotter",
    srcs = glob([
        "**/*.cc",
        "**/*.h",
    ]),
    visibility = ["//visibility:public"],
    deps = [
        "//supervisor/report/capture:contract",
        "//tasks",
        "@conda//:glog",
    ],
)
