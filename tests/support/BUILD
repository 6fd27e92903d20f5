cc_library(
    name = "support",
    testonly = True,
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = ["-O0"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//supervisor",
        "//supervisor/process/keeper:shared",
        "@conda//:gtest_main",
    ],
)
