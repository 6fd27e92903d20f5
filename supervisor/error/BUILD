# ServiceError: building it, diagnosing it from evidence, rendering it.

load("//tools/build:cc.bzl", "spotter_layer")

spotter_layer(
    name = "error",
    public = ["service_error.h"],
    deps = [
        "//base",
        "//proto:frame",
        "//proto:service_error",
        "//proto:status_marks",
        "//supervisor/report/capture:contract",
        "@conda//:re2",
    ],
)
