load("//tools/build:cc.bzl", "spotter_test")

spotter_test(name = "capture_test")

spotter_test(name = "diagnosis_test")

spotter_test(name = "output_test")

spotter_test(
    name = "store_test",
    data = ["report_v1.json"],
)

exports_files(["report_v1.json"])
