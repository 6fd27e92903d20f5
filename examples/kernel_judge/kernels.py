"""Compiles a kernel that adds two vectors, checks its results, and times it.

A kernel is C for the CPU, or PTX for a GPU with one thread for each element. Both have this form:

    void add(const float* x, const float* y, float* out, long n)
"""

import ctypes
import subprocess
import time
import uuid
from collections.abc import Callable
from ctypes import byref, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

# The size is odd, to catch a kernel that forgets the end of a vector.
SIZE = 10_007
# Unused elements follow each array, to catch a kernel that writes past the end.
MARGIN = 256
CC = ["cc", "-O2", "-shared", "-fPIC", "-nostdlib", "-pipe", "-xc", "-"]


class CompileError(Exception):
    pass


class CudaError(Exception):
    pass


def fastest_of_five(run: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def run_c(source: str, arrays: Floats, directory: Path) -> float:
    # The loader would take a path that it has seen before for the same library.
    library = directory / f"kernel-{uuid.uuid4().hex}.so"
    built = subprocess.run([*CC, "-o", library], input=source.encode(), stderr=subprocess.PIPE)
    if built.returncode != 0:
        raise CompileError(built.stderr.decode(errors="replace"))
    try:
        add = ctypes.CDLL(str(library)).add
    except (OSError, AttributeError) as error:
        raise CompileError(str(error)) from None
    addresses = [c_void_p(row.ctypes.data) for row in arrays]
    return fastest_of_five(lambda: add(*addresses, ctypes.c_long(SIZE)))


def cuda(function: str, *arguments: Any) -> None:
    if code := getattr(ctypes.CDLL("libcuda.so.1"), function)(*arguments):
        raise CudaError(f"{function} failed with CUDA error {code}")


def run_ptx(source: str, arrays: Floats) -> float:
    context, module, add, base = c_void_p(), c_void_p(), c_void_p(), c_uint64()
    cuda("cuInit", 0)
    cuda("cuDevicePrimaryCtxRetain", byref(context), 0)
    cuda("cuCtxSetCurrent", context)
    log = ctypes.create_string_buffer(4096)
    # These are CU_JIT_ERROR_LOG_BUFFER and CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES.
    options, values = (ctypes.c_int * 2)(5, 6), (c_void_p * 2)(ctypes.addressof(log), len(log))
    try:
        cuda("cuModuleLoadDataEx", byref(module), source.encode(), 2, options, values)
        cuda("cuModuleGetFunction", byref(add), module, b"add")
    except CudaError as error:
        raise CompileError(f"{error}\n{log.value.decode(errors='replace')}") from None
    host, size = c_void_p(arrays.ctypes.data), c_size_t(arrays.nbytes)
    cuda("cuMemAlloc_v2", byref(base), size)
    cuda("cuMemcpyHtoD_v2", base, host, size)
    arguments = [*(c_uint64(base.value + i * arrays[0].nbytes) for i in range(3)), c_uint64(SIZE)]
    pointers = (c_void_p * 4)(*map(ctypes.addressof, arguments))

    def launch() -> None:
        cuda("cuLaunchKernel", add, SIZE // 256 + 1, 1, 1, 256, 1, 1, 0, None, pointers, None)
        cuda("cuCtxSynchronize")

    seconds = fastest_of_five(launch)
    cuda("cuMemcpyDtoH_v2", host, base, size)
    cuda("cuMemFree_v2", base)
    cuda("cuModuleUnload", module)
    return seconds


def judge(source: str, seed: int, on_cuda: bool, directory: Path) -> dict[str, Any]:
    """Returns the verdict and its details. A bad kernel may kill this process, or never return."""
    arrays = np.random.default_rng(seed).random((3, SIZE + MARGIN), np.float32)
    expected = arrays.copy()
    expected[2, :SIZE] = arrays[0, :SIZE] + arrays[1, :SIZE]
    try:
        seconds = run_ptx(source, arrays) if on_cuda else run_c(source, arrays, directory)
    except CompileError as error:
        return {"verdict": "does not compile", "message": str(error)}
    if not np.array_equal(arrays, expected):
        return {"verdict": "wrong"}
    return {"verdict": "correct", "seconds": seconds}
