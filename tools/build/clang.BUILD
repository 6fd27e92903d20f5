load("@conda//:prefix.bzl", "CONDA_PREFIX", "GCC_DIRECTORY")
load("@spotter//tools/build:toolchain.bzl", "conda_toolchain")

# The prebuilt libraries need GCC's C++ library.
USE_GCC_LIBRARIES = [
    "--gcc-install-dir=" + GCC_DIRECTORY,
    "--sysroot=%s/x86_64-conda-linux-gnu/sysroot" % CONDA_PREFIX,
]

conda_toolchain(
    name = "clang",
    compile_flags = USE_GCC_LIBRARIES + [
        "-fpch-instantiate-templates",
        # A precompiled header would record the modification time of its input, /dev/null. Clang
        # would then reject the header after a reboot, which changes that time.
        "-Xclang=-fno-pch-timestamp",
    ],
    headers = [
        "%{prefix}/lib/clang",
        "/dev/null",  # The input of each precompiled header.
    ],
    link_flags = USE_GCC_LIBRARIES + [
        "-fsanitize-link-c++-runtime",
        "-fuse-ld=lld",
        "-Wno-unused-command-line-argument",
        # Clang's directory supplies libomp. It comes last, so that other libraries come from @conda.
        "-Wl,-rpath," + CONDA_PREFIX + "/lib:%{prefix}/lib",
    ],
    linker_files = ["@spotter//tools/build:hide_templates.lds"],
    program = "%{prefix}/bin/clang-22",
)
