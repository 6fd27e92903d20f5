load("//tools/wheel:bundle.bzl", "bundle")

package(default_visibility = ["//tests:__subpackages__"])

bundle(
    name = "bundle",
    command = "//tools/spotter",
    helpers = "//:libexec",
    libraries = [
        "//tools/install:spotter",
        "//tools/install:spotter_protocol",
        "//tools/install:spotter_service",
    ],
    modules = [
        "//python/native:_core.so",
        "//python/native:_service.so",
    ],
    tags = ["no_sanitizer"],
)

filegroup(
    name = "gym_spotter",
    srcs = glob([
        "*.py",
        "*.pyi",
    ]) + [
        ":bundle",
        "//python:gym_spotter_command.py",
    ],
)
