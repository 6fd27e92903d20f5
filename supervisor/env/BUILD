# Services, environments and their recovery, pools and the registry.

load("//tools/build:cc.bzl", "spotter_library")

package(default_visibility = ["//supervisor:users_of_env"])

spotter_library(
    name = "env",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//proto:extras",
        "//proto:source_uri",
        "//proto:spaces",
        "//proto:validate",
        "//supervisor/channel",
        "//supervisor/placement",
    ],
)

exports_files([
    "benchmark.h",
    "environment.h",
    "options.h",
    "pool.h",
    "step.h",
    "recovery.h",
    "registry.h",
    "service.h",
    "spares.h",
    "spec.h",
])
