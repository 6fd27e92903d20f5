# Turns a Session subclass into a service.

load("@conda//:prefix.bzl", "GRPC_SONAME")
load("//tools/build:cc.bzl", "spotter_library")

spotter_library(
    name = "runtime",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    linkopts = ["-ldl"],
    local_defines = ["SPOTTER_GRPC_SONAME='\"%s\"'" % GRPC_SONAME],
    visibility = ["//visibility:public"],
    deps = [
        "//base",
        "//proto:activity",
        "//proto:extras",
        "//proto:frame",
        "//proto:spaces",
        "//proto:status_marks",
        "//proto:validate",
        "@conda//:glog",
    ],
)

exports_files(["session.h"])
