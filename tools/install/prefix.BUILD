# An installed Spotter, for other Bazel workspaces. Programs load its libraries from the prefix.

load("@rules_cc//cc:defs.bzl", "cc_library")
load("@spotter_prefix//:flags.bzl", "DEFINES", "LINKOPTS")

package(default_visibility = ["//visibility:public"])

[
    cc_library(
        name = name,
        hdrs = glob(["include/spotter/**"]),
        defines = DEFINES[package],
        includes = [
            "include",
            "include/spotter/third_party",
        ],
        linkopts = LINKOPTS[package],
    )
    for name, package in [
        ("spotter", "spotter"),
        ("service", "spotter_service"),
    ]
]

cc_library(
    name = "c",
    hdrs = ["include/spotter/c.h"],
    includes = ["include"],
    linkopts = LINKOPTS["spotter_c"],
)
