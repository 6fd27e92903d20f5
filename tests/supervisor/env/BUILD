load("//tools/build:cc.bzl", "spotter_test")

spotter_test(name = "awkward_host_test")

spotter_test(name = "environment_test")

spotter_test(name = "start_test")
