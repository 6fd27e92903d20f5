load("//tools/build:cc.bzl", "spotter_binary")

spotter_binary(
    name = "gcc-service",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    visibility = ["//visibility:public"],
    deps = [
        "//service/compiler",
        "//service/runtime",
    ],
)
