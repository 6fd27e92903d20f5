# System-call helpers that both sides of the wire need. Nothing here knows of services.

package(default_visibility = ["//:__subpackages__"])

# libc and the standard library alone, because the keeper and the probe link it.
cc_library(
    name = "io",
    srcs = [
        "io.cc",
        "pass_fd.cc",
        "process_table.cc",
    ],
    hdrs = [
        "io.h",
        "pass_fd.h",
        "pidfd.h",
        "process_table.h",
        "terminal.h",
        "unique_fd.h",
    ],
)

cc_library(
    name = "base",
    srcs = [
        "call_thread.cc",
        "cuda_result.cc",
        "shortage.cc",
        "spinner.cc",
        "text.cc",
    ],
    hdrs = [
        "call_thread.h",
        "cuda_result.h",
        "race.h",
        "shortage.h",
        "spinner.h",
        "status_macros.h",
        "text.h",
        "version.h",
    ],
    deps = [
        ":io",
        "@conda//:absl",
        "@conda//:utf8",
    ],
)

cc_library(
    name = "cuda_driver",
    srcs = ["cuda_driver.cc"],
    hdrs = [
        "cuda_driver.h",
        "cuda_result.h",
    ],
    linkopts = ["-ldl"],
    visibility = [
        "//service:__subpackages__",
        "//supervisor/host/probe:__pkg__",
    ],
)
