"""C++ rules for all code that includes Abseil or Protobuf, which cost seconds for each file.

So their headers are precompiled, and a target's files are compiled as one. Names in unnamed
namespaces must therefore differ within a target, except between test files.
"""

def combined(name, srcs, testonly = False):
    """Joins a target's .cc files into one. Each test file gets a namespace of its own.

    Args:
      name: The target's name.
      srcs: The target's sources and private headers.
      testonly: Whether the target is only for tests.

    Returns:
      `srcs`, with the joined file in place of the .cc files.
    """
    sources = [src for src in srcs if src.endswith(".cc")]
    if len(sources) < 2:
        return srcs
    native.genrule(
        name = name + "_combine",
        srcs = sources,
        outs = [name + ".combined.cc"],
        cmd = """awk 'FNR == 1 { files++; print "#line 1 \\"" FILENAME "\\"" }
            FILENAME ~ /_test.cc$$/ && FILENAME !~ /support/ { sub(/namespace spotter::test/, "&::file" files) }
            { print }' $(SRCS) >$@""",
        testonly = testonly,
    )
    return [name + ".combined.cc"] + [src for src in srcs if src not in sources]

def _precompiled(rule, name, srcs, copts = [], deps = [], testonly = False, **kwargs):
    headers = "test_headers" if testonly else "common_headers"

    # Optimising the assertions would double the build's time. Lines are for the stacks in errors.
    flags = ["-O0", "-g1"] if testonly else []
    rule(
        name = name,
        srcs = combined(name, srcs, testonly),
        copts = copts + flags + ["-Winvalid-pch", "-include$(BINDIR)/tools/build/%s.h" % headers],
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

def spotter_tests(name, srcs, options, **kwargs):
    """Makes a test target of each file.

    The targets share one program, since most of a test file's build is the same templates again.
    With --config=dev each has its own, which is quicker after an edit.

    Args:
      name: The name of the shared program.
      srcs: The test files.
      options: More attributes for some of the tests, by the test's name.
      **kwargs: Attributes of the programs.
    """
    spotter_binary(name = name, srcs = srcs, testonly = True, tags = ["manual"], **kwargs)
    for src in srcs:
        test = src.removesuffix(".cc")
        spotter_binary(name = test + "_alone", srcs = [src], testonly = True, tags = ["manual"], **kwargs)
        native.sh_test(
            name = test,
            size = "medium",
            srcs = select({"//tools/build:dev": [test + "_alone"], "//conditions:default": [name]}),
            args = ["%s/%s" % (native.package_name(), src)],
            **options.get(test, {})
        )
