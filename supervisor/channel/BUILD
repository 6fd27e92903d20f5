# Reaching a service and calling it, under deadlines.

package(default_visibility = ["//supervisor:users_of_channel"])

cc_library(
    name = "channel",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//proto:frame",
        "//supervisor/process",
    ],
)
