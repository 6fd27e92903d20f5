# The spotter command.

load("//tools/build:cc.bzl", "spotter_binary", "spotter_library")

FLAGS = [
    "flags",
    "output/progress",
]

spotter_library(
    name = "flags",
    srcs = [name + ".cc" for name in FLAGS],
    hdrs = glob(["**/*.h"]),
    visibility = ["//tasks:__pkg__"],
    deps = ["//supervisor"],
)

spotter_library(
    name = "commands",
    srcs = glob(
        ["**/*.cc"],
        exclude = ["main.cc"] + [name + ".cc" for name in FLAGS],
    ),
    hdrs = glob(["**/*.h"]),
    visibility = ["//python:__subpackages__"],
    deps = [
        "//supervisor/report/capture:contract",
        "//tasks",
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
