"""Gathers the package's native files as the wheel has them, so that tests run what users do."""

load("@conda//:prefix.bzl", "CONDA_PREFIX")
load("@nanobind//:prefix.bzl", "NANOBIND_PREFIX")

def _bundle_impl(ctx):
    tree = ctx.actions.declare_directory("_bundle")
    modules = [ctx.actions.declare_file(module.basename) for module in ctx.files.modules]
    arguments = ctx.actions.args()
    arguments.add(ctx.file._script)
    arguments.add("--conda", CONDA_PREFIX)
    arguments.add("--nanobind", NANOBIND_PREFIX)
    arguments.add("--package", tree.dirname)
    arguments.add_all("--bin", ctx.files.command)
    arguments.add_all("--libexec", ctx.files.helpers)
    arguments.add_all("--lib", ctx.files.libraries)
    arguments.add_all("--modules", ctx.files.modules)
    ctx.actions.run(
        executable = CONDA_PREFIX + "/bin/python",
        arguments = ["-BEs", arguments],
        inputs = ctx.files._script + ctx.files._imports + ctx.files.command + ctx.files.helpers +
                 ctx.files.libraries + ctx.files.modules,
        outputs = [tree] + modules,
        mnemonic = "Bundle",
    )
    return DefaultInfo(files = depset([tree] + modules))

bundle = rule(
    implementation = _bundle_impl,
    attrs = {
        "command": attr.label(),
        "helpers": attr.label(),
        "libraries": attr.label_list(),
        "modules": attr.label_list(),
        "_imports": attr.label(default = "//tools/wheel:notices.py", allow_single_file = True),
        "_script": attr.label(default = "//tools/wheel:bundle.py", allow_single_file = True),
    },
)
