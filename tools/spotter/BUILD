# The spotter command.

load("//tools/build:cc.bzl", "spotter_binary", "spotter_library")

SEARCH = [
    "minimize",
    "mutate",
    "plan",
    "search",
    "strategies",
]

spotter_library(
    name = "search",
    srcs = [name + ".cc" for name in SEARCH],
    hdrs = [name + ".h" for name in SEARCH],
    visibility = ["//tests:__subpackages__"],
    deps = ["//supervisor"],
)

spotter_binary(
    name = "spotter",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [name + ".*" for name in SEARCH],
    ),
    visibility = ["//visibility:public"],
    deps = [
        ":search",
        "//proto:source_uri",
        "//supervisor",
        "//supervisor/report/capture:contract",
        "@conda//:cli11",
        "@conda//:glog",
        "@conda//:json",
    ],
)
