# Where each child runs.

package(default_visibility = ["//supervisor:users_of_placement"])

cc_library(
    name = "placement",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//supervisor/host",
        "@conda//:re2",
    ],
)

exports_files(["device.h"])
