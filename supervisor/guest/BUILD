# What it takes to live in someone else's process: fork, descriptors, threads, waiting, logging.

load("//tools/build:cc.bzl", "spotter_library")

package(default_visibility = ["//supervisor:users_of_guest"])

cc_library(
    name = "fiber",
    srcs = ["fiber.cc"],
    hdrs = ["fiber.h"],
    copts = ["-fno-sanitize=all"],
    deps = ["@conda//:boost_context"],
)

spotter_library(
    name = "guest",
    srcs = glob(
        ["*.cc"],
        exclude = ["fiber.cc"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["fiber.h"],
    ),
    deps = [
        ":fiber",
        "//supervisor/error",
    ],
)

exports_files([
    "cancellation.h",
    "log.h",
])
