# Where each child runs.

load("//tools/build:cc.bzl", "spotter_layer")

spotter_layer(
    name = "placement",
    public = [
        "device.h",
        "resources.h",
    ],
    deps = ["//supervisor/host"],
)
