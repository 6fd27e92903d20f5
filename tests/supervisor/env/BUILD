load("//tools/build:cc.bzl", "spotter_test")

spotter_test(name = "awkward_host_test")

# awkward_host_test has a smaller one of these for the sanitizers.
spotter_test(
    name = "churn_test",
    tags = ["no_sanitizer"],
)

spotter_test(name = "environment_test")

spotter_test(
    name = "namespace_test",
    data = ["//tools/spotter"],
    tags = ["no_tsan"],
)

spotter_test(name = "start_test")

spotter_test(name = "pool_test")

spotter_test(name = "recovery_test")

spotter_test(name = "snapshot_test")
