#include "base/cuda_driver.h"

#include <dlfcn.h>

#include <array>

namespace spotter::cuda {
namespace {

struct Library {
  // The name is versioned because libcuda.so may be the toolkit's stub, and is missing on WSL. The
  // handle is never closed, because unloading the driver is unsafe.
  void* handle = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  std::string error = handle ? "" : dlerror();
};

const Library& Driver() {
  static const auto* const library = new Library;
  return *library;
}

}  // namespace

std::string Load() { return Driver().error; }

void* Find(const char* name) { return Driver().handle ? dlsym(Driver().handle, name) : nullptr; }

Result LoadPtx(const char* ptx, Handle& module, std::string& log) {
  constexpr int kErrorLogBuffer = 5;
  constexpr int kErrorLogBufferSize = 6;
  std::array<char, 2048> buffer{};
  std::array<int, 2> options = {kErrorLogBuffer, kErrorLogBufferSize};
  // The driver takes an option that is a number in place of a pointer.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  std::array<void*, 2> values = {buffer.data(), reinterpret_cast<void*>(buffer.size() - 1)};
  const Result result =
      kModuleLoadDataEx(&module, ptx, options.size(), options.data(), values.data());
  log = buffer.data();
  return result;
}

}  // namespace spotter::cuda
