load("//tests/support:test.bzl", "spotter_test")

spotter_test(name = "error_test")
