package(default_visibility = ["//tests:__subpackages__"])

cc_binary(
    name = "episode",
    srcs = ["episode.cc"],
    deps = ["//supervisor"],
)

cc_binary(
    name = "counter_service",
    srcs = ["counter_service.cc"],
    # Gives the stack of a crash its files and lines.
    copts = ["-g1"],
    deps = ["//service/runtime"],
)

exports_files(glob(["*.cc"]))

filegroup(
    name = "python",
    srcs = [
        "counter_service.py",
        "getting_started.ipynb",
    ] + glob(["kernel_judge/*.py"]),
)
