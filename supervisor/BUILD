# The library. A layer may use those listed before it, and none after.

LAYERS = [
    "error",
    "guest",
    "process",
    "host",
    "placement",
    "report",
    "channel",
    "env",
]

[
    package_group(
        name = "users_of_" + layer,
        packages = [
            "//python/...",
            "//supervisor",
            "//tests/...",
            "//tools/...",
        ] + ["//supervisor/" + later for later in LAYERS[i + 1:]],
    )
    for i, layer in enumerate(LAYERS)
]

cc_library(
    name = "supervisor",
    hdrs = ["spotter.h"],
    data = ["//:libexec"],
    visibility = ["//visibility:public"],
    deps = ["//supervisor/" + layer for layer in LAYERS],
)

filegroup(
    name = "public_headers",
    srcs = [
        "spotter.h",
        "//supervisor/channel:request.h",
        "//supervisor/env:benchmark.h",
        "//supervisor/env:environment.h",
        "//supervisor/env:options.h",
        "//supervisor/env:pool.h",
        "//supervisor/env:recovery.h",
        "//supervisor/env:registry.h",
        "//supervisor/env:service.h",
        "//supervisor/env:spares.h",
        "//supervisor/env:spec.h",
        "//supervisor/env:step.h",
        "//supervisor/error:service_error.h",
        "//supervisor/guest:cancellation.h",
        "//supervisor/guest:log.h",
        "//supervisor/host:host.h",
        "//supervisor/placement:device.h",
        "//supervisor/placement:resources.h",
        "//supervisor/process:process.h",
    ],
    visibility = ["//tools/install:__pkg__"],
)
