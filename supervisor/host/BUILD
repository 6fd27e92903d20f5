# What this machine has.

load("//tools/build:cc.bzl", "spotter_layer")

spotter_layer(
    name = "host",
    public = ["host.h"],
    deps = [
        "//proto:host",
        "//supervisor/process",
    ],
)
