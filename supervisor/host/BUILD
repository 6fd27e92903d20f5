# What this machine has.

package(default_visibility = ["//supervisor:users_of_host"])

cc_library(
    name = "host",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//proto:host",
        "//supervisor/process",
    ],
)

exports_files(["host.h"])
