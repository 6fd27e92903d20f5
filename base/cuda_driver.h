// The CUDA Driver API, loaded at run time. Only the probe and services may use it: loading the
// driver can hang or crash, and it breaks CUDA in every later fork of the process.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace spotter::cuda {

using Result = int;
using Device = int;
using DevicePointer = uint64_t;
using Handle = void*;  // A context, module, function or stream.

inline constexpr Result kSuccess = 0;
// What a call returns when the driver lacks the function (CUDA_ERROR_NOT_FOUND).
inline constexpr Result kNoSuchFunction = 500;

// One driver function, looked up by its exact symbol.
template <typename... Args>
struct Function {
  Result operator()(Args... args) const;
  const char* name;
};

// Loads libcuda.so.1 for the life of the process. Returns the loader's message, or "" on success.
std::string Load();

// The address of a driver symbol. Null if it is missing, or if Load() failed.
void* Find(const char* name);

template <typename... Args>
Result Function<Args...>::operator()(Args... args) const {
  auto* function = reinterpret_cast<Result (*)(Args...)>(Find(name));
  return function ? function(args...) : kNoSuchFunction;
}

// The _v2 suffixes, which cuda.h adds by macro, matter: the bare symbols have the old 32-bit ABI.
inline constexpr Function<unsigned> kInit{"cuInit"};
inline constexpr Function<int*> kDriverGetVersion{"cuDriverGetVersion"};
inline constexpr Function<int*> kDeviceGetCount{"cuDeviceGetCount"};
inline constexpr Function<Device*, int> kDeviceGet{"cuDeviceGet"};
inline constexpr Function<char*, int, Device> kDeviceGetName{"cuDeviceGetName"};
inline constexpr Function<size_t*, Device> kDeviceTotalMem{"cuDeviceTotalMem_v2"};
inline constexpr Function<int*, int, Device> kDeviceGetAttribute{"cuDeviceGetAttribute"};
inline constexpr Function<void*, Device> kDeviceGetUuid{"cuDeviceGetUuid_v2"};
inline constexpr Function<void*, Device> kDeviceGetUuidBefore114{"cuDeviceGetUuid"};
inline constexpr Function<Handle*, Device> kPrimaryCtxRetain{"cuDevicePrimaryCtxRetain"};
inline constexpr Function<Device> kPrimaryCtxRelease{"cuDevicePrimaryCtxRelease_v2"};
inline constexpr Function<Handle> kCtxSetCurrent{"cuCtxSetCurrent"};
inline constexpr Function<> kCtxSynchronize{"cuCtxSynchronize"};
inline constexpr Function<DevicePointer*, size_t> kMemAlloc{"cuMemAlloc_v2"};
inline constexpr Function<DevicePointer> kMemFree{"cuMemFree_v2"};
inline constexpr Function<DevicePointer, const void*, size_t> kMemcpyHtoD{"cuMemcpyHtoD_v2"};
inline constexpr Function<void*, DevicePointer, size_t> kMemcpyDtoH{"cuMemcpyDtoH_v2"};
inline constexpr Function<Handle*, const void*, unsigned, int*, void**> kModuleLoadDataEx{
    "cuModuleLoadDataEx"};
inline constexpr Function<Handle> kModuleUnload{"cuModuleUnload"};
inline constexpr Function<Handle*, Handle, const char*> kModuleGetFunction{"cuModuleGetFunction"};
inline constexpr Function<Handle*, unsigned> kEventCreate{"cuEventCreate"};
inline constexpr Function<Handle> kEventDestroy{"cuEventDestroy_v2"};
inline constexpr Function<Handle, Handle> kEventRecord{"cuEventRecord"};
// cuEventElapsedTime has no _v2 suffix here, because drivers before 12.8 lack that version.
inline constexpr Function<float*, Handle, Handle> kEventElapsedTime{"cuEventElapsedTime"};
// Arguments: function; grid x, y, z; block x, y, z; shared bytes; stream; parameters; extra.
inline constexpr Function<Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                          unsigned, Handle, void**, void**>
    kLaunchKernel{"cuLaunchKernel"};

// Compiles `ptx` in the current context. `log` gets the compiler's error messages.
Result LoadPtx(const char* ptx, Handle& module, std::string& log);

}  // namespace spotter::cuda
