# One supervised process tree. Knows nothing of gyms.

load("//tools/build:cc.bzl", "spotter_library")

package(default_visibility = ["//supervisor:users_of_process"])

spotter_library(
    name = "process",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    linkopts = ["-ldl"],
    deps = [
        "//supervisor/guest",
        "//supervisor/process/keeper:shared",
        "@conda//:boost_process",
    ],
)

exports_files(["process.h"])
