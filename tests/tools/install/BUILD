sh_test(
    name = "install_test",
    size = "medium",
    srcs = ["install_test.sh"],
    data = [
        "//examples:counter_service.cc",
        "//examples:episode.cc",
        "//tools/install",
    ],
    # A program that is built without a sanitizer cannot load libraries that were built with one.
    tags = ["no_sanitizer"],
)
