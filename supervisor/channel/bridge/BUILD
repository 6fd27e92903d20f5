load("//tools/build:cc.bzl", "spotter_binary")

spotter_binary(
    name = "spotter-bridge",
    srcs = ["main.cc"],
    visibility = ["//:__pkg__"],
    deps = [
        "//proto:frame",
        "@conda//:glog",
        "@conda//:grpc",
    ],
)
