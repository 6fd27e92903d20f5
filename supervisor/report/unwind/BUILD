cc_binary(
    name = "spotter-unwind",
    srcs = ["main.cc"],
    visibility = ["//:__pkg__"],
    deps = ["@conda//:unwind_ptrace"],
)
