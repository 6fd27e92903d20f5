# Getting one running service: the choice of its device, its start and its crash reports.

load("//tools/build:cc.bzl", "spotter_layer")

spotter_layer(
    name = "launch",
    deps = [
        "//proto:frame",
        "//supervisor/channel",
        "//supervisor/model",
    ],
)
