cc_binary(
    name = "spotter-symbolize",
    srcs = ["main.cc"],
    visibility = ["//:__pkg__"],
    deps = ["@conda//:cpptrace"],
)
