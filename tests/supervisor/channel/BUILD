load("//tools/build:cc.bzl", "spotter_test")

spotter_test(name = "bad_peer_test")

spotter_test(name = "request_test")
