# The interestingness test that llvm-reduce and C-Vise run on each candidate.

load("//tools/build:cc.bzl", "spotter_binary", "spotter_library")

spotter_library(
    name = "signature",
    srcs = ["signature.cc"],
    hdrs = ["signature.h"],
    visibility = [
        "//tasks:__pkg__",
        "//tools/install:__pkg__",
    ],
    deps = ["@conda//:re2"],
)

spotter_binary(
    name = "spotter-interesting",
    srcs = ["main.cc"],
    visibility = ["//:__pkg__"],
    deps = [
        ":signature",
        "//service/compiler:subprocess",
    ],
)
