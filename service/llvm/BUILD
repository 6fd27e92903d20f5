load("//tools/build:cc.bzl", "spotter_binary")

spotter_binary(
    name = "llvm-service",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    linkopts = ["-ldl"],
    visibility = ["//visibility:public"],
    deps = [
        "//service/compiler",
        "//service/runtime",
    ],
)
