# The spotter command.

load("//tools/build:cc.bzl", "spotter_binary", "spotter_library")

SEARCH = [
    "minimize",
    "mutate",
    "plan",
    "search",
    "strategies",
]

spotter_library(
    name = "search",
    srcs = [name + ".cc" for name in SEARCH],
    hdrs = [name + ".h" for name in SEARCH],
    visibility = ["//tests:__subpackages__"],
    deps = ["//supervisor"],
)

spotter_library(
    name = "commands",
    srcs = glob(
        ["*.cc"],
        exclude = ["main.cc"] + [name + ".cc" for name in SEARCH],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [name + ".h" for name in SEARCH],
    ),
    visibility = ["//python:__subpackages__"],
    deps = [
        ":search",
        "//proto:source_uri",
        "//supervisor",
        "//supervisor/report/capture:contract",
        "@conda//:cli11",
        "@conda//:json",
    ],
)

spotter_binary(
    name = "spotter",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":commands",
        "@conda//:glog",
    ],
)
