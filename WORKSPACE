workspace(name = "spotter")

# Bazel registers Java toolchains by default, and loading their BUILD files would download these
# repositories. One directory of stand-ins serves as all three.
[
    local_repository(
        name = name,
        path = "tools/build/stubs",
    )
    for name in [
        "bazel_skylib",
        "rules_cc",
        "rules_python",
    ]
]

load("//tools/build:conda.bzl", "conda_repository")
load("//tools/build:on_demand.bzl", "clang_repository", "nanobind_repository", "prefix_repository")

conda_repository(name = "conda")

clang_repository(
    name = "clang",
    spec = "//tools/build:clang-environment.yml",
)

nanobind_repository(
    name = "nanobind",
    spec = "//python:environment.yml",
)

prefix_repository(
    name = "install_tools",
    spec = "//tools/install:environment.yml",
)

prefix_repository(
    name = "test_python",
    spec = "//tests/python:environment.yml",
)

register_toolchains("@conda//:toolchain")
