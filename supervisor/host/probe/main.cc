// Asks the CUDA driver what a child with this environment would see.
//
// Any call may hang or crash, so each is announced before it is made. The lines are:
//
//   calling FUNCTION        unloadable MESSAGE      library PATH     version NUMBER
//   failed RESULT           device UUID NAME        done

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <string>

#include "base/cuda_driver.h"
#include "base/io.h"

namespace spotter::cuda {
namespace {

// The prefix tells our lines from anything that the driver prints.
void Say(const std::string& line) { WriteAll(STDOUT_FILENO, "\nspotter-probe " + line + "\n"); }

template <typename... Params, typename... Args>
Result Call(const Function<Params...>& function, Args... args) {
  Say(std::string("calling ") + function.name);
  return function(args...);
}

// Reports a failure, and returns whether to go on.
bool Check(Result result) {
  if (result != kSuccess) Say("failed " + std::to_string(result));
  return result == kSuccess;
}

std::string Describe(Device device) {
  std::array<unsigned char, 16> uuid{};
  if (Call(kDeviceGetUuid, uuid.data(), device) != kSuccess) {
    Call(kDeviceGetUuidBefore114, uuid.data(), device);
  }
  std::string text = "GPU";
  for (size_t i = 0; i < uuid.size(); ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += "0123456789abcdef"[uuid[i] >> 4];
    text += "0123456789abcdef"[uuid[i] & 0xf];
  }
  std::array<char, 128> name{};
  Call(kDeviceGetName, name.data(), static_cast<int>(name.size() - 1), device);
  return text + " " + name.data();
}

void Probe() {
  Say("calling dlopen");
  if (const std::string error = Load(); !error.empty()) return Say("unloadable " + error);
  if (!Find(kInit.name)) return Say("unloadable libcuda.so.1 has no cuInit");
  if (Dl_info info = {}; dladdr(Find(kInit.name), &info))
    Say(std::string("library ") + info.dli_fname);
  if (int version = 0; Call(kDriverGetVersion, &version) == kSuccess) {
    Say("version " + std::to_string(version));
  }

  int count = 0;
  if (!Check(Call(kInit, 0U)) || !Check(Call(kDeviceGetCount, &count))) return;
  Device first = 0;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    Device device = 0;
    if (!Check(Call(kDeviceGet, &device, ordinal))) return;
    if (ordinal == 0) first = device;
    Say("device " + Describe(device));
  }

  // A GPU that is full, taken or prohibited is still listed. Only a context tells.
  if (Handle context = nullptr; count > 0 && Find(kPrimaryCtxRetain.name) &&
                                Check(Call(kPrimaryCtxRetain, &context, first))) {
    Call(kPrimaryCtxRelease, first);
  }
}

}  // namespace
}  // namespace spotter::cuda

int main() {
  spotter::cuda::Probe();
  spotter::cuda::Say("done");
  // The driver's exit handlers are one more thing that can hang.
  _exit(0);
}
