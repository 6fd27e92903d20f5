# Plain data: options, specs, steps, spaces and the journal.

load("//tools/build:cc.bzl", "spotter_layer")

spotter_layer(
    name = "model",
    public = [
        "benchmark.h",
        "options.h",
        "recovery.h",
        "snapshot.h",
        "spec.h",
        "step.h",
    ],
    deps = [
        "//proto:activity",
        "//proto:bundle",
        "//proto:crash_report",
        "//proto:extras",
        "//proto:source_uri",
        "//proto:spaces",
        "//proto:validate",
        "//supervisor/placement",
    ],
)
