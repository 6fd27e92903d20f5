cc_library(
    name = "nanobind",
    srcs = ["src/nb_combined.cpp"],
    hdrs = glob([
        "include/**",
        "python/**",
        "robin_map/**",
    ]),
    copts = [
        "-fno-strict-aliasing",
        "-fvisibility=hidden",
        "-w",
    ],
    defines = ["%{defines}"],
    includes = [
        "include",
        "python",
        "robin_map",
    ],
    linkstatic = True,
    textual_hdrs = glob(["src/*"]),
    visibility = ["//visibility:public"],
)
