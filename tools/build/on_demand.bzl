"""Repositories that install a conda environment of their own, and only when a target needs it."""

def _install(ctx, *packages):
    script = ctx.path(Label("//tools/build:conda_env"))
    spec = ctx.path(ctx.attr.spec)
    ctx.watch(spec)
    result = ctx.execute([script, spec] + list(packages), timeout = 3600)
    if result.return_code != 0:
        fail("Could not install %s:\n%s" % (spec, result.stderr))
    prefix = result.stdout.strip()
    ctx.watch(prefix + "/.complete")
    return prefix

def _nanobind_repository_impl(ctx):
    # From 3.12 nanobind can use the stable ABI, so that build serves every later Python.
    version = ctx.getenv("SPOTTER_PYTHON", "3.12")
    prefix = _install(ctx, "python=" + version)
    nanobind = "%s/lib/python%s/site-packages/nanobind" % (prefix, version)
    ctx.symlink("%s/include/python%s" % (prefix, version), "python")
    ctx.symlink(nanobind + "/include", "include")
    ctx.symlink(nanobind + "/src", "src")
    ctx.symlink(nanobind + "/ext/robin_map/include", "robin_map")
    ctx.file("prefix.bzl", "NANOBIND_PREFIX = %r" % prefix, executable = False)
    defines = ["Py_LIMITED_API=0x030C0000"] if version == "3.12" else []
    ctx.template("BUILD", ctx.attr._build, {"[\"%{defines}\"]": repr(defines)}, executable = False)

nanobind_repository = repository_rule(
    implementation = _nanobind_repository_impl,
    attrs = {
        "spec": attr.label(),
        "_build": attr.label(default = "//tools/build:nanobind.BUILD"),
    },
)

def _prefix_repository_impl(ctx):
    ctx.file("prefix.txt", _install(ctx), executable = False)
    ctx.file("BUILD", "exports_files([\"prefix.txt\"])", executable = False)

prefix_repository = repository_rule(
    implementation = _prefix_repository_impl,
    attrs = {"spec": attr.label()},
)

def _clang_repository_impl(ctx):
    ctx.template("BUILD", ctx.attr._build, {"%{prefix}": _install(ctx)}, executable = False)

clang_repository = repository_rule(
    implementation = _clang_repository_impl,
    attrs = {
        "spec": attr.label(),
        "_build": attr.label(default = "//tools/build:clang.BUILD"),
    },
)
