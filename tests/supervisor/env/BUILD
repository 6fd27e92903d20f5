load("//tests/support:test.bzl", "spotter_test")

spotter_test(name = "awkward_host_test")

spotter_test(name = "environment_test")

spotter_test(name = "start_test")
