# Stored formats, and wire formats: all that the supervisor and a service know of each other.

load("//tools/build:cc.bzl", "spotter_library")
load("//tools/build:proto.bzl", "cc_grpc_stubs", "cc_messages")

package(default_visibility = ["//:__subpackages__"])

cc_messages(
    name = "compiler_gym",
    src = "compiler_gym.proto",
)

cc_grpc_stubs(
    name = "compiler_gym_grpc",
    src = "compiler_gym.proto",
    messages = ":compiler_gym",
    # Never the supervisor: gRPC in a host hangs that host's forked children.
    visibility = [
        "//tests:__subpackages__",
        "//tools/bench:__pkg__",
    ],
)

cc_messages(
    name = "host",
    src = "host.proto",
)

cc_messages(
    name = "service_error",
    src = "service_error.proto",
    imports = ["host.proto"],
    deps = [":host"],
)

cc_messages(
    name = "extra_messages",
    src = "extras.proto",
    imports = ["compiler_gym.proto"],
    deps = [":compiler_gym"],
)

cc_messages(
    name = "crash_report",
    src = "crash_report.proto",
    imports = [
        "compiler_gym.proto",
        "extras.proto",
        "host.proto",
        "service_error.proto",
    ],
    deps = [
        ":extra_messages",
        ":service_error",
    ],
)

cc_messages(
    name = "frame_messages",
    src = "frame.proto",
)

spotter_library(
    name = "frame",
    srcs = [
        "frame.cc",
        "frame_server.cc",
    ],
    hdrs = [
        "frame.h",
        "frame_server.h",
    ],
    deps = [
        ":frame_messages",
        "//base",
    ],
)

cc_library(
    name = "stock_tools",
    hdrs = ["stock_tools.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "status_marks",
    hdrs = ["status_marks.h"],
)

spotter_library(
    name = "activity",
    srcs = ["activity.cc"],
    hdrs = ["activity.h"],
    deps = ["//base"],
)

cc_library(
    name = "extras",
    hdrs = ["extras.h"],
    deps = [":extra_messages"],
)

cc_library(
    name = "source_uri",
    hdrs = ["source_uri.h"],
    deps = ["@conda//:absl"],
)

cc_messages(
    name = "program_bundle",
    src = "program_bundle.proto",
)

cc_messages(
    name = "datasets",
    src = "datasets.proto",
)

cc_library(
    name = "opaque",
    hdrs = ["opaque.h"],
    deps = [":spaces"],
)

cc_library(
    name = "site",
    hdrs = ["site.h"],
)

cc_library(
    name = "helper_result",
    hdrs = ["helper_result.h"],
    deps = [
        ":service_error",
        "//base",
    ],
)

cc_library(
    name = "bundle",
    hdrs = ["bundle.h"],
    deps = [
        ":compiler_gym",
        ":program_bundle",
        ":source_uri",
    ],
)

spotter_library(
    name = "spaces",
    srcs = ["spaces.cc"],
    hdrs = [
        "spaces.h",
        "verdict.h",
    ],
    deps = [":extras"],
)

spotter_library(
    name = "validate",
    srcs = ["validate.cc"],
    hdrs = ["validate.h"],
    deps = [":compiler_gym"],
)

exports_files(["compiler_gym.proto"])

filegroup(
    name = "public_headers",
    srcs = [
        "compiler_gym.pb.h",
        "host.pb.h",
        "service_error.pb.h",
        "spaces.h",
        "verdict.h",
    ],
)

spotter_library(
    name = "compiler_flags",
    srcs = ["compiler_flags.cc"],
    hdrs = ["compiler_flags.h"],
    deps = [
        ":status_marks",
        "@conda//:re2",
    ],
)
