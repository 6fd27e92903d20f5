load("@conda//:absl.bzl", "ABSL_LINK_FLAGS")

package(default_visibility = ["//python:__subpackages__"])

# cc_shared_library drops the flags of @conda's rules, so they are repeated here, and checked.
LINK_FLAGS = ABSL_LINK_FLAGS + [
    "-lprotobuf",
    "-Wl,--no-undefined",
]

# The protocol is a library of its own, because a process may register a message type only once.
cc_shared_library(
    name = "spotter_protocol",
    user_link_flags = LINK_FLAGS + [
        "-Wl,-soname,libspotter_protocol.so",
        "-lutf8_validity",
    ],
    deps = [
        "//base",
        "//base:io",
        "//proto:activity",
        "//proto:bundle",
        "//proto:compiler_gym",
        "//proto:crash_report",
        "//proto:extra_messages",
        "//proto:extras",
        "//proto:frame",
        "//proto:frame_messages",
        "//proto:host",
        "//proto:opaque",
        "//proto:program_bundle",
        "//proto:service_error",
        "//proto:site",
        "//proto:source_uri",
        "//proto:spaces",
        "//proto:status_marks",
        "//proto:validate",
    ],
)

cc_shared_library(
    name = "spotter",
    dynamic_deps = [":spotter_protocol"],
    user_link_flags = LINK_FLAGS + [
        "-Wl,-soname,libspotter.so",
        "-lboost_context",
        "-lboost_filesystem",
        "-lboost_process",
        "-lre2",
        "-lutf8_validity",
    ],
    deps = [
        "//supervisor/channel",
        "//supervisor/data",
        "//supervisor/env",
        "//supervisor/error",
        "//supervisor/guest",
        "//supervisor/host",
        "//supervisor/launch",
        "//supervisor/model",
        "//supervisor/placement",
        "//supervisor/process",
        "//supervisor/recovery",
        "//supervisor/report",
        "//tasks",
    ],
)

cc_shared_library(
    name = "spotter_service",
    dynamic_deps = [":spotter_protocol"],
    user_link_flags = LINK_FLAGS + [
        "-Wl,-soname,libspotter_service.so",
        "-ldl",
        "-lgflags",
        "-lglog",
    ],
    deps = ["//service/runtime"],
)

sh_binary(
    name = "install",
    srcs = ["install.sh"],
    data = [
        "SpotterConfig.cmake",
        "SpotterConfigVersion.cmake",
        "isolate.py",
        "prefix.BUILD",
        "prefix.MODULE.bazel",
        "prefix.bzl",
        ":spotter",
        ":spotter_protocol",
        ":spotter_service",
        "//:LICENSE",
        "//:libexec",
        "//c_api:c.h",
        "//c_api:libspotter_c.so",
        "//proto:public_headers",
        "//service/runtime:session.h",
        "//supervisor:public_headers",
        "//tasks:public_headers",
        "//tools/spotter",
        "//tools/wheel:bundle.py",
        "//tools/wheel:notices.py",
        "@conda//:prefix.txt",
        "@install_tools//:prefix.txt",
    ],
    visibility = [
        "//:__pkg__",
        "//tests:__subpackages__",
    ],
)
