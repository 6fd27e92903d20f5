"""Generates and compiles C++ messages and gRPC stubs."""

load(":cc.bzl", "spotter_library")

def _generate(name, src, imports, suffix, flags, deps, **kwargs):
    stem = src.removesuffix(".proto") + suffix
    native.genrule(
        name = name + "_codegen",
        srcs = [src] + imports,
        outs = [stem + ".cc", stem + ".h"],
        tools = ["@conda//:bin/protoc", "@conda//:bin/grpc_cpp_plugin"],
        cmd = "$(execpath @conda//:bin/protoc) -I. %s $(execpath %s)" % (flags, src),
    )
    spotter_library(name = name, srcs = [stem + ".cc"], hdrs = [stem + ".h"], deps = deps, **kwargs)

def cc_messages(name, src, imports = [], deps = [], **kwargs):
    """Builds the messages in `src`, which may import the .proto files in `imports`."""
    _generate(name, src, imports, ".pb", "--cpp_out=$(GENDIR)", deps + ["@conda//:protobuf"], **kwargs)

def cc_grpc_stubs(name, src, messages, **kwargs):
    """Builds the services in `src`, apart from its `messages` so that hosts never link gRPC."""
    flags = "--grpc_out=$(GENDIR) --plugin=protoc-gen-grpc=$(execpath @conda//:bin/grpc_cpp_plugin)"
    _generate(name, src, [], ".grpc.pb", flags, [messages, "@conda//:grpc"], **kwargs)
