# spotter-symbolize has one thread, so TSan would find nothing in it, and would slow every crash.
WITHOUT_TSAN = select({
    "//tools/build:tsan": [
        "-fno-sanitize=all",
        "-fno-sanitize-link-runtime",
    ],
    "//conditions:default": [],
})

cc_binary(
    name = "spotter-symbolize",
    srcs = ["main.cc"],
    copts = WITHOUT_TSAN,
    linkopts = WITHOUT_TSAN,
    visibility = ["//:__pkg__"],
    deps = ["@conda//:cpptrace"],
)
