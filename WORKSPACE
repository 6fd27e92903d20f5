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

conda_repository(name = "conda")

register_toolchains("@conda//:toolchain")
