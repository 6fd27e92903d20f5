load("//tools/build:cc.bzl", "spotter_test")

spotter_test(name = "chaos_test")
