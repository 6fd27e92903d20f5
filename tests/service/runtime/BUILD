load("//tools/build:cc.bzl", "spotter_test")

spotter_test(name = "runtime_test")
