"""The one kind of C++ test that this project has."""

def spotter_test(name, deps = [], data = [], **kwargs):
    """Builds `name`.cc, with the helpers and every fake at hand."""
    native.cc_test(
        name = name,
        size = "medium",
        srcs = [name + ".cc"],
        # Optimising the assertions would double the build's time.
        copts = ["-O0"],
        data = data + ["//tests/fakes"],
        deps = deps + ["//tests/support"],
        **kwargs
    )
