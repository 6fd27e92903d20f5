# There is a keeper for every child, so it is kept small: libc is its only shared library.

load("//tools/build:cc.bzl", "combined")

SHARED = [
    "memory",
    "messages",
    "scratch",
]

cc_library(
    name = "shared",
    srcs = combined(
        name = "shared",
        srcs = [name + ".cc" for name in SHARED],
    ),
    hdrs = [name + ".h" for name in SHARED],
    visibility = [
        "//supervisor/process:__pkg__",
        "//tests:__subpackages__",
        "//tools/bench:__pkg__",
    ],
    deps = ["//base:io"],
)

cc_binary(
    name = "spotter-keeper",
    srcs = combined(
        name = "spotter-keeper",
        srcs = glob(
            [
                "*.cc",
                "*.h",
            ],
            exclude = [name + ".*" for name in SHARED],
        ),
    ),
    linkopts = [
        "-l:libstdc++.a",
        "-static-libgcc",
        "-Wl,--gc-sections",
    ],
    visibility = ["//:__pkg__"],
    deps = [":shared"],
)
