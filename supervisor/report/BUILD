# The evidence about a failure: stacks, logs and stored crash reports.

load("//tools/build:cc.bzl", "spotter_layer")

spotter_layer(
    name = "report",
    deps = [
        "//proto:crash_report",
        "//proto:frame",
        "//supervisor/host",
        "//supervisor/report/capture:contract",
    ],
)
