cc_binary(
    name = "spotter-x11-probe",
    srcs = ["main.cc"],
    visibility = ["//:__pkg__"],
    deps = ["@conda//:xcb"],
)
