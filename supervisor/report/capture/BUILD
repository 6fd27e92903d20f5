cc_library(
    name = "contract",
    hdrs = ["contract.h"],
    visibility = [
        "//supervisor/error:__pkg__",
        "//supervisor/report:__subpackages__",
        "//tools/spotter:__pkg__",
    ],
)

# Preloaded into services. It must bring no library along but libc, in any configuration.
cc_binary(
    name = "libspotter-capture.so",
    srcs = glob(["*.cc"]) + ["capture.h"],
    copts = [
        "-O2",
        "-fno-exceptions",
        "-fno-sanitize=all",
        "-fvisibility=hidden",
    ],
    linkopts = [
        "-nodefaultlibs",
        "-Wl,--exclude-libs,ALL",
        "-Wl,--no-undefined",
        "-Wl,--wrap=dl_iterate_phdr",
        "-Wl,-z,now",
        "-lgcc_eh",
        "-lgcc",
        "-ldl",
        "-lpthread",
        "-lc",
    ],
    linkshared = True,
    visibility = ["//:__pkg__"],
    deps = [
        ":contract",
        "//base:io",
    ],
)
