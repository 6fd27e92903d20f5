"""C++ rules that use a precompiled header, for all code that includes Abseil or Protobuf.

clang-tidy runs without that header, and so still finds an #include that is missing.
"""

def _precompiled(rule, copts = [], deps = [], testonly = False, **kwargs):
    name = "test_headers" if testonly else "common_headers"

    # Optimising the assertions would double the build's time. Lines are for the stacks in errors.
    flags = ["-O0", "-g1"] if testonly else []
    rule(
        copts = copts + flags + ["-Winvalid-pch", "-includetools/build/%s.h" % name],
        deps = deps + ["//tools/build:" + name],
        testonly = testonly,
        **kwargs
    )

def spotter_library(**kwargs):
    _precompiled(native.cc_library, **kwargs)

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
