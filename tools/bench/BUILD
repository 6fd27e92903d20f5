# Spotter's speed, each figure as a ratio to a baseline in the same run.

load("//tools/build:cc.bzl", "spotter_binary")

spotter_binary(
    name = "bench",
    srcs = [
        "bench.h",
        "main.cc",
        "pools.cc",
        "starts.cc",
        "steps.cc",
    ],
    data = [
        ":bare_server",
        ":idle_service",
    ],
    deps = [
        ":plain_loop",
        "//proto:compiler_gym_grpc",
        "//supervisor",
        "//supervisor/process/keeper:shared",
    ],
)

spotter_binary(
    name = "idle_service",
    srcs = ["idle_service.cc"],
    deps = ["//service/runtime"],
)

spotter_binary(
    name = "bare_server",
    srcs = ["bare_server.cc"],
    deps = ["//proto:compiler_gym_grpc"],
)

cc_library(
    name = "plain_loop",
    srcs = ["plain_loop.cc"],
    hdrs = ["plain_loop.h"],
    copts = [
        "-O3",
        "-march=native",
        "-fopenmp",
    ],
    linkopts = ["-lgomp"],
)
