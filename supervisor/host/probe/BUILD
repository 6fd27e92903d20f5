cc_binary(
    name = "spotter-probe",
    srcs = ["main.cc"],
    linkopts = [
        "-l:libstdc++.a",
        "-static-libgcc",
        "-Wl,--gc-sections",
    ],
    visibility = ["//:__pkg__"],
    deps = [
        "//base:cuda_driver",
        "//base:io",
    ],
)
