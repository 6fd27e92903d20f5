# This runs at every crash, and a sanitizer makes it several times slower. So only --config=ubsan
# instruments it.
UNINSTRUMENTED = select({
    "//tools/build:quick_sanitizer": [
        "-fno-sanitize=all",
        "-fno-sanitize-link-runtime",
    ],
    "//conditions:default": [],
})

cc_binary(
    name = "spotter-symbolize",
    srcs = ["main.cc"],
    copts = UNINSTRUMENTED,
    linkopts = UNINSTRUMENTED,
    visibility = ["//:__pkg__"],
    deps = ["@conda//:cpptrace"],
)
