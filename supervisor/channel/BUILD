# Reaching a service and calling it under deadlines.

load("//tools/build:cc.bzl", "spotter_layer")

spotter_layer(
    name = "channel",
    public = ["request.h"],
    deps = [
        "//proto:frame",
        "//supervisor/report",
    ],
)
