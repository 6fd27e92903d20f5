# Keeping an episode alive: restarts, replay and blame.

load("//tools/build:cc.bzl", "spotter_layer")

spotter_layer(
    name = "recovery",
    deps = ["//supervisor/launch"],
)
