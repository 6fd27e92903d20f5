# One supervised process tree. Knows nothing of gyms.

load("//tools/build:cc.bzl", "spotter_layer")

spotter_layer(
    name = "process",
    linkopts = ["-ldl"],
    public = ["process.h"],
    deps = [
        "//supervisor/guest",
        "//supervisor/process/keeper:shared",
        "@conda//:boost_process",
    ],
)
