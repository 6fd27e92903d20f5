"""What the two compilers share. GCC builds the product, and Clang builds it for the sanitizers."""

load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
load("@conda//:prefix.bzl", "CONDA_PREFIX")

_TARGET = "x86_64-conda-linux-gnu"

def conda_toolchain(name, program, compile_flags = [], link_flags = [], headers = [], linker_files = []):
    """Defines `:toolchain`, which builds against the libraries of environment.yml.

    Args:
      name: The compiler's name.
      program: The compiler's path.
      compile_flags: The flags that only this compiler needs to compile.
      link_flags: The flags that only this compiler needs to link.
      headers: The directories of this compiler's own headers, if they lie outside @conda.
      linker_files: The files that a flag in .bazelrc may pass to the linker.
    """
    tools = "ar cpp gcov ld llvm-cov nm objcopy objdump strip".split(" ")
    cc_toolchain_config(
        name = name + "_config",
        abi_libc_version = "2.28",
        abi_version = "gcc",
        compile_flags = compile_flags + [
            "-isystem",
            CONDA_PREFIX + "/include",
            # In every mode: the prebuilt Abseil has no Mutex::Dtor(), which debug builds call.
            "-DNDEBUG",
            "-Wall",
            "-Wextra",
            # Options structs are meant to be filled in part.
            "-Wno-missing-field-initializers",
            "-fno-omit-frame-pointer",
        ],
        compiler = name,
        cpu = "k8",
        # Never the prefix itself. Bazel's own directory is inside it, so our headers would pass for
        # the system's, and a change to one would rebuild nothing.
        cxx_builtin_include_directories = headers + [
            "%s/%s" % (CONDA_PREFIX, directory)
            for directory in ["include", "lib/gcc", _TARGET]
        ],
        cxx_flags = ["-std=c++20"],
        dbg_compile_flags = ["-g"],
        host_system_name = "local",
        link_flags = link_flags + [
            "-L" + CONDA_PREFIX + "/lib",
            "-Wl,-rpath," + CONDA_PREFIX + "/lib",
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
        target_system_name = _TARGET,
        tool_paths = {"gcc": program} | {
            tool: "%s/bin/%s-%s" % (CONDA_PREFIX, _TARGET, tool)
            for tool in tools
        },
        toolchain_identifier = "conda-" + name,
    )
    packages = "@conda//:packages.txt"
    native.filegroup(name = "linker_files", srcs = [packages] + linker_files)
    native.cc_toolchain(
        name = name,
        all_files = packages,
        compiler_files = packages,
        dwp_files = packages,
        linker_files = ":linker_files",
        objcopy_files = packages,
        strip_files = packages,
        toolchain_config = name + "_config",
    )
    native.toolchain(
        name = "toolchain",
        toolchain = name,
        toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
    )
