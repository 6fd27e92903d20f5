# The public facade: Service, Environment, Pool and the registry.

load("//tools/build:cc.bzl", "spotter_layer")
load("//tools/build:embed.bzl", "embed_text")

BUILT_INS = [
    "gcc",
    "llvm",
    "llvm_variants",
    "loop_tool",
]

[
    embed_text(
        name = name + "_manifest",
        src = "manifests/%s.jsonc" % name,
        out = "manifests/%s.inc" % name,
    )
    for name in BUILT_INS
]

spotter_layer(
    name = "env",
    public = [
        "benchmark.h",
        "environment.h",
        "pool.h",
        "recovery.h",
        "registry.h",
        "service.h",
        "spares.h",
        "spec.h",
    ],
    deps = [
        "//proto:compiler_flags",
        "//proto:opaque",
        "//supervisor/data",
        "//supervisor/recovery",
        "@conda//:json",
    ] + [":%s_manifest" % name for name in BUILT_INS],
)
