"""Precompiles other libraries' headers, parsing which is half the time of a build."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

def _precompiled_header_impl(ctx):
    header = ctx.actions.declare_file(ctx.label.name + ".h")
    ctx.actions.write(header, "".join(["#include <%s>\n" % name for name in ctx.attr.includes]))
    compiled = ctx.actions.declare_file(header.basename + ".gch")

    # A compiler uses the result only under the very flags that made it.
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    defines = ctx.attr.library[CcInfo].compilation_context.defines
    flags = cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = "c++-compile",
        variables = cc_common.create_compile_variables(
            cc_toolchain = toolchain,
            feature_configuration = features,
            user_compile_flags = ctx.fragments.cpp.copts + ctx.attr.copts,
            preprocessor_defines = defines,
            use_pic = True,
        ),
    )
    ctx.actions.run(
        executable = toolchain.compiler_executable,
        # Whenever Clang uses a precompiled header, it looks for the file that the header was compiled
        # from. A file in this action's sandbox would be gone, so compile /dev/null with -include flags.
        arguments = flags + ["-include" + name for name in ctx.attr.includes] +
                    ["-x", "c++-header", "/dev/null", "-o", compiled.path],
        inputs = toolchain.all_files,
        outputs = [compiled],
        mnemonic = "PrecompileHeader",
    )
    context = cc_common.create_compilation_context(headers = depset([header, compiled]), defines = defines)
    return [CcInfo(compilation_context = context)]

precompiled_header = rule(
    implementation = _precompiled_header_impl,
    attrs = {
        "copts": attr.string_list(),
        "includes": attr.string_list(),
        "library": attr.label(doc = "Supplies the headers' defines.", providers = [CcInfo]),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
