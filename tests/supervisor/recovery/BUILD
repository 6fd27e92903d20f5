load("//tools/build:cc.bzl", "spotter_test")

spotter_test(name = "episode_test")
