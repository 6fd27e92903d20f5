#include "base/cuda_driver.h"

#include <dlfcn.h>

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

}  // namespace spotter::cuda
