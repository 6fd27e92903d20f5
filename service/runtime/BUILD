# Turns a Session subclass into a service.

load("//tools/build:cc.bzl", "spotter_library")

spotter_library(
    name = "runtime",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//visibility:public"],
    deps = [
        "//base",
        "//proto:compiler_gym_grpc",
        "//proto:extras",
        "//proto:frame",
        "//proto:spaces",
        "//proto:validate",
        "@conda//:glog",
    ],
)

exports_files(["session.h"])
