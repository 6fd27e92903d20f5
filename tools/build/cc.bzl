"""C++ rules for all code that includes Abseil or Protobuf, which cost seconds for each file.

So their headers are precompiled, and a target's files are compiled as one. Names in unnamed
namespaces must therefore differ within a target. clang-tidy takes each file by itself, and so still
finds an #include that is missing.
"""

def _combine(name, sources, testonly):
    """Returns a file that includes `sources`, and a target that provides them."""
    lines = ["'#include \"%s/%s\"'" % (native.package_name(), source) for source in sources]
    native.genrule(
        name = name + "_combine",
        outs = [name + ".combined.cc"],
        cmd = "printf '%%s\\n' %s >$@" % " ".join(lines),
        testonly = testonly,
    )
    native.cc_library(name = name + "_sources", textual_hdrs = sources, testonly = testonly)
    return name + ".combined.cc", name + "_sources"

def _precompiled(rule, name, srcs, copts = [], deps = [], testonly = False, **kwargs):
    headers = "test_headers" if testonly else "common_headers"
    sources = [src for src in srcs if src.endswith(".cc")]
    if len(sources) > 1:
        combined, provider = _combine(name, sources, testonly)
        srcs = [combined] + [src for src in srcs if src not in sources]
        deps = deps + [provider]

        # GCC takes each included file for a header, which must not use an unnamed namespace's types.
        copts = copts + ["-Wno-subobject-linkage"]

    # Optimising the assertions would double the build's time. Lines are for the stacks in errors.
    flags = ["-O0", "-g1"] if testonly else []
    rule(
        name = name,
        srcs = srcs,
        copts = copts + flags + ["-Winvalid-pch", "-includetools/build/%s.h" % headers],
        deps = deps + ["//tools/build:" + headers],
        testonly = testonly,
        **kwargs
    )

def spotter_library(**kwargs):
    _precompiled(native.cc_library, **kwargs)

def spotter_layer(name, public = [], exclude = [], **kwargs):
    """Builds one folder of supervisor/, for later layers only. Its `public` headers are installed."""
    spotter_library(
        name = name,
        srcs = native.glob(["*.cc"], exclude = exclude),
        hdrs = native.glob(["*.h"], exclude = exclude),
        visibility = ["//supervisor:users_of_" + name],
        **kwargs
    )
    native.filegroup(name = "public_headers", srcs = public, visibility = ["//supervisor:__pkg__"])

def spotter_binary(**kwargs):
    _precompiled(native.cc_binary, **kwargs)

def spotter_test(name, deps = [], data = [], **kwargs):
    """Builds `name`.cc, with the tests' helpers and every fake at hand."""
    _precompiled(
        native.cc_test,
        name = name,
        size = "medium",
        testonly = True,
        srcs = [name + ".cc"],
        data = data + ["//tests/fakes"],
        deps = deps + ["//tests/support"],
        **kwargs
    )
