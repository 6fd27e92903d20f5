load("//tools/build:cc.bzl", "spotter_test")

spotter_test(name = "cpu_test")

spotter_test(name = "probe_test")
