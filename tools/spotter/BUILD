# The spotter command.

SEARCH = [
    "mutate",
    "plan",
    "search",
]

cc_library(
    name = "search",
    srcs = [name + ".cc" for name in SEARCH],
    hdrs = [name + ".h" for name in SEARCH],
    visibility = ["//tests:__subpackages__"],
    deps = ["//supervisor"],
)

cc_binary(
    name = "spotter",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [name + ".*" for name in SEARCH],
    ),
    visibility = ["//visibility:public"],
    deps = [
        ":search",
        "//supervisor",
        "@conda//:cli11",
        "@conda//:glog",
        "@conda//:json",
    ],
)
