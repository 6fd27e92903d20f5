"""Finds where the installed Spotter is now, and reads its flags from its pkg-config files.

The libraries find each other and their helper programs by relative paths. So a program must load
them from the prefix, and not from links that Bazel makes, and only a repository rule knows that path.
"""

def _words(text, field):
    [line] = [line for line in text.splitlines() if line.startswith(field + ":")]
    return [word for word in line.split(" ")[1:] if word]

def _quote(word):
    """Keeps Bazel from splitting a linker flag at a space, or expanding a variable in it."""
    return "'%s'" % word.replace("'", "'\\''").replace("$", "$$")

def _spotter_prefix_impl(ctx):
    # This file is installed in PREFIX/share/spotter/bazel.
    prefix = ctx.path(Label("//:prefix.bzl")).realpath.dirname.dirname.dirname.dirname
    defines = {}
    linkopts = {}
    for package in ["spotter", "spotter_service", "spotter_c"]:
        text = ctx.read("%s/lib/pkgconfig/%s.pc" % (prefix, package))
        defines[package] = [word[2:] for word in _words(text, "Cflags") if word.startswith("-D")]
        linkopts[package] = [_quote(word.replace("${prefix}", str(prefix))) for word in _words(text, "Libs")]
    ctx.file("BUILD.bazel")
    ctx.file("flags.bzl", "DEFINES = %r\nLINKOPTS = %r\n" % (defines, linkopts))

spotter_prefix = repository_rule(implementation = _spotter_prefix_impl, local = True)
