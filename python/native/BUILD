# The extension modules. They link the shared libraries, because Protobuf lets a process register
# each message type only once.

load("//tools/build:cc.bzl", "spotter_binary", "spotter_library")

package(default_visibility = ["//python:__subpackages__"])

COPTS = ["-fvisibility=hidden"]

spotter_library(
    name = "values",
    srcs = [
        "events.cc",
        "values.cc",
    ],
    hdrs = [
        "events.h",
        "gil.h",
        "values.h",
    ],
    copts = COPTS,
    linkstatic = True,
    deps = [
        "//proto:extras",
        "//proto:opaque",
        "//proto:spaces",
        "@nanobind",
    ],
)

spotter_binary(
    name = "_core.so",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "events.*",
            "gil.h",
            "service.cc",
            "values.*",
        ],
    ),
    copts = COPTS,
    dynamic_deps = [
        "//tools/install:spotter",
        "//tools/install:spotter_protocol",
    ],
    linkshared = True,
    deps = [
        ":values",
        "//base:io",
        "//proto:extras",
        "//proto:site",
        "//proto:validate",
        "//tasks",
        "@conda//:protobuf",
        "@conda//:re2",
    ],
)

spotter_binary(
    name = "_service.so",
    srcs = ["service.cc"],
    copts = COPTS,
    dynamic_deps = [
        "//tools/install:spotter_protocol",
        "//tools/install:spotter_service",
    ],
    linkshared = True,
    deps = [
        ":values",
        "//base:io",
        "//service/runtime",
        "@conda//:protobuf",
    ],
)
