# Real programs that misbehave, and a stand-in for the one piece of hardware that tests may lack.

load("//tools/build:cc.bzl", "spotter_binary")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

filegroup(
    name = "fakes",
    srcs = [
        ":faulty_service",
        ":foreign_service",
        ":libcuda.so.1",
        ":libnvidia-ml.so.1",
        ":links_cuda",
        ":raw_service",
        ":walk_service",
        "@conda//:cuda/stub/libcuda.so.1",
        "@conda//:prefix.txt",
    ],
)

spotter_binary(
    name = "faulty_service",
    testonly = True,
    srcs = ["faulty_service.cc"],
    deps = ["//service/runtime"],
)

spotter_binary(
    name = "foreign_service",
    testonly = True,
    srcs = ["foreign_service.cc"],
    linkopts = ["-ldl"],
    deps = [
        "//proto:compiler_gym_grpc",
        "//proto:spaces",
    ],
)

spotter_binary(
    name = "raw_service",
    testonly = True,
    srcs = ["raw_service.cc"],
    deps = ["//proto:frame"],
)

spotter_binary(
    name = "walk_service",
    testonly = True,
    srcs = ["walk_service.cc"],
    deps = ["//service/runtime"],
)

cc_library(
    name = "fake_gpus",
    hdrs = ["fake_gpus.h"],
)

cc_binary(
    name = "libcuda.so.1",
    srcs = [
        "fake_context.cc",
        "fake_cuda.cc",
        "fake_driver.h",
        "ptx_interpreter.cc",
        "ptx_interpreter.h",
    ],
    # It interprets a million threads for one launch, so it is optimised in every configuration.
    copts = ["-O2"],
    linkopts = ["-Wl,-soname,libcuda.so.1"],
    linkshared = True,
    deps = [
        ":fake_gpus",
        "@conda//:cuda_header",
    ],
)

cc_binary(
    name = "libnvidia-ml.so.1",
    srcs = ["fake_nvml.cc"],
    linkshared = True,
    deps = [
        ":fake_gpus",
        "@conda//:cuda_header",
    ],
)

# Linked by hand, so that it has no search path of its own to the fake.
cc_binary(
    name = "links_cuda",
    srcs = ["links_cuda.cc"],
    additional_linker_inputs = [":libcuda.so.1"],
    linkopts = ["$(location :libcuda.so.1)"],
    deps = ["@conda//:cuda_header"],
)
