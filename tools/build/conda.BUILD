load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
load(":absl.bzl", "ABSL_LINK_FLAGS")

package(default_visibility = ["//visibility:public"])

PREFIX = "%{prefix}"

TOOL = PREFIX + "/bin/x86_64-conda-linux-gnu-"

cc_toolchain_config(
    name = "gcc_config",
    abi_libc_version = "2.28",
    abi_version = "gcc",
    compile_flags = [
        "-isystem",
        PREFIX + "/include",
        # In every mode: the prebuilt Abseil has no Mutex::Dtor(), which debug builds call.
        "-DNDEBUG",
        "-Wall",
        "-Wextra",
        # Options structs are meant to be filled in part.
        "-Wno-missing-field-initializers",
        "-fno-omit-frame-pointer",
    ],
    compiler = "gcc",
    cpu = "k8",
    # Never PREFIX itself. Bazel's own directory is inside it, so our headers would pass for the
    # system's, and a change to one would rebuild nothing.
    cxx_builtin_include_directories = [
        PREFIX + "/include",
        PREFIX + "/lib/gcc",
        PREFIX + "/x86_64-conda-linux-gnu",
    ],
    cxx_flags = ["-std=c++20"],
    dbg_compile_flags = ["-g"],
    host_system_name = "local",
    link_flags = [
        "-L" + PREFIX + "/lib",
        "-Wl,-rpath," + PREFIX + "/lib",
        # RPATH, not RUNPATH: helpers run under the user's LD_LIBRARY_PATH, which must not
        # replace the libraries that they were built with.
        "-Wl,--disable-new-dtags",
        "-Wl,--as-needed",
        "-Wl,-z,relro",
        "-pthread",
    ],
    link_libs = [
        "-lstdc++",
        "-lm",
    ],
    opt_compile_flags = ["-O2"],
    target_libc = "glibc",
    target_system_name = "x86_64-conda-linux-gnu",
    tool_paths = {
        name: TOOL + name
        for name in "ar cpp gcc gcov ld llvm-cov nm objcopy objdump strip".split(" ")
    },
    toolchain_identifier = "conda-gcc",
)

filegroup(
    name = "linker_files",
    srcs = [
        "hide_templates.lds",
        "packages.txt",
    ],
)

cc_toolchain(
    name = "gcc",
    all_files = "packages.txt",
    compiler_files = "packages.txt",
    dwp_files = "packages.txt",
    linker_files = ":linker_files",
    objcopy_files = "packages.txt",
    strip_files = "packages.txt",
    toolchain_config = ":gcc_config",
)

toolchain(
    name = "toolchain",
    toolchain = ":gcc",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)

exports_files(glob(["bin/*"]) + [
    "cuda/stub/libcuda.so.1",
    "prefix.txt",
])

# All of Abseil; --as-needed keeps only the libraries that a binary really uses.
cc_library(
    name = "absl",
    linkopts = ABSL_LINK_FLAGS,
)

cc_library(
    name = "protobuf",
    defines = ["PROTOBUF_USE_DLLS"],
    linkopts = ["-lprotobuf"],
    deps = [":absl"],
)

cc_library(
    name = "grpc",
    linkopts = [
        "-lgrpc++",
        "-lgrpc",
        "-lgpr",
    ],
    deps = [":protobuf"],
)

cc_library(
    name = "glog",
    defines = [
        "GLOG_USE_GFLAGS",
        "GLOG_USE_GLOG_EXPORT",
    ],
    linkopts = [
        "-lglog",
        "-lgflags",
    ],
)

cc_library(
    name = "boost_context",
    linkopts = ["-lboost_context"],
)

cc_library(
    name = "boost_process",
    defines = [
        "BOOST_PROCESS_DYN_LINK",
        "BOOST_PROCESS_V2_DISABLE_NOTIFY_FORK",
    ],
    linkopts = [
        "-lboost_process",
        "-lboost_filesystem",
    ],
)

# OpenSSL, which gRPC brings.
cc_library(
    name = "crypto",
    linkopts = ["-lcrypto"],
)

cc_library(
    name = "cpptrace",
    linkopts = ["-lcpptrace"],
)

cc_library(
    name = "gtest",
    testonly = True,
    linkopts = [
        "-lgmock",
        "-lgtest",
    ],
)

# Only the fake driver includes this, so that its signatures are the real ones.
cc_library(
    name = "cuda_header",
    testonly = True,
    hdrs = ["cuda/cuda.h"],
    includes = ["cuda"],
)

# CLI11 and nlohmann/json are header-only, and their headers are already on the include path.
cc_library(name = "cli11")

cc_library(name = "json")

cc_library(
    name = "re2",
    linkopts = ["-lre2"],
    deps = [":absl"],
)

cc_library(
    name = "xcb",
    linkopts = ["-lxcb"],
)

# Protobuf's own UTF-8 check.
cc_library(
    name = "utf8",
    linkopts = ["-lutf8_validity"],
)
