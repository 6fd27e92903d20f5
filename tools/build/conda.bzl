"""Exposes the conda environment that tools/bazel made (compiler, libraries, tools) as @conda."""

def _conda_repository_impl(ctx):
    prefix = ctx.getenv("SPOTTER_CONDA_PREFIX")
    if not prefix:
        fail("Run Bazel through tools/bazel, which installs the compiler and the libraries.")

    # Headers and libraries are used in place rather than staged into every sandbox. This list is
    # an input of each compile and link, so changing a package rebuilds everything.
    meta = ctx.path(prefix + "/conda-meta").readdir(watch = "yes")
    ctx.file("packages.txt", "\n".join(sorted([p.basename for p in meta if p.basename.endswith(".json")])))

    absl = [
        "-l" + name.removeprefix("lib").removesuffix(".so")
        for name in sorted([p.basename for p in ctx.path(prefix + "/lib").readdir()])
        if name.startswith("libabsl_") and name.endswith(".so")
    ]

    for tool in ["grpc_cpp_plugin", "patchelf", "protoc", "ptxas"]:
        ctx.symlink(prefix + "/bin/" + tool, "bin/" + tool)
    for header in ["cuda.h", "nvml.h"]:
        ctx.symlink(prefix + "/targets/x86_64-linux/include/" + header, "cuda/" + header)
    ctx.symlink(prefix + "/targets/x86_64-linux/lib/stubs/libcuda.so", "cuda/stub/libcuda.so.1")
    ctx.file("prefix.txt", prefix, executable = False)
    grpc = ".".join(ctx.path(prefix + "/lib/libgrpc.so").realpath.basename.split(".")[:3])
    [gcc] = ctx.path(prefix + "/lib/gcc/x86_64-conda-linux-gnu").readdir()
    constants = "CONDA_PREFIX = %r\nGRPC_SONAME = %r\nGCC_DIRECTORY = %r" % (prefix, grpc, str(gcc))
    ctx.file("prefix.bzl", constants, executable = False)
    ctx.file("absl.bzl", "ABSL_LINK_FLAGS = %r" % absl, executable = False)
    ctx.template("BUILD", ctx.attr._build, {"%{prefix}": prefix}, executable = False)

conda_repository = repository_rule(
    implementation = _conda_repository_impl,
    attrs = {"_build": attr.label(default = "//tools/build:conda.BUILD")},
)
