# What it takes to live in someone else's process: fork, descriptors, threads, waiting, logging.

load("//tools/build:cc.bzl", "spotter_layer")

spotter_layer(
    name = "guest",
    exclude = ["fiber.*"],
    public = [
        "cancellation.h",
        "fork.h",
        "log.h",
        "request.h",
    ],
    deps = [
        ":fiber",
        "//supervisor/error",
    ],
)

cc_library(
    name = "fiber",
    srcs = ["fiber.cc"],
    hdrs = ["fiber.h"],
    copts = ["-fno-sanitize=all"],
    deps = ["@conda//:boost_context"],
)
