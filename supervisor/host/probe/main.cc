// Usage: spotter-probe [UUID...]
//
// Asks the CUDA driver what a child with this environment would see. Any call may hang or crash,
// so each is announced before it is made. The lines are:
//
//   calling FUNCTION        unloadable MESSAGE      library PATH     version NUMBER
//   device UUID NAME        mode NUMBER             memory MIB       mps
//   failed RESULT           log TEXT                done
//
// Given UUIDs, it asks NVML about those GPUs instead, which needs no context:
//
//   load UUID USED_MIB FREE_MIB PROCESSES MPS_CLIENTS     (a count of -1 is unknown)

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>
#include <string>
#include <vector>

#include "base/cuda_driver.h"
#include "base/cuda_result.h"
#include "base/io.h"

namespace spotter::cuda {
namespace {

constexpr int kComputeModeAttribute = 20;
constexpr int kMpsEnabledAttribute = 133;
constexpr int kNvmlInsufficientSize = 7;

// Its version and target are old, so that any driver can compile it for a GPU of 2014 or later.
constexpr char kEmptyKernel[] =
    ".version 6.0\n.target sm_50\n.address_size 64\n\n.visible .entry empty()\n{\n  ret;\n}\n";

// The prefix tells our lines from anything that the driver prints.
void PrintLine(const std::string& line) {
  WriteAll(STDOUT_FILENO, "\nspotter-probe " + line + "\n");
}

template <typename... Params, typename... Args>
Result Call(const Function<Params...>& function, Args... args) {
  PrintLine(std::string("calling ") + function.name);
  return function(args...);
}

// Reports a failure, and returns whether to go on.
bool Check(Result result) {
  if (result != kSuccess) PrintLine("failed " + std::to_string(result));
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

bool UsesMps(Device device) {
  if (int enabled = 0; kDeviceGetAttribute(&enabled, kMpsEnabledAttribute, device) == kSuccess)
    return enabled != 0;
  // An older driver lacks that attribute, so look for the daemon where its clients do.
  const char* directory = getenv("CUDA_MPS_PIPE_DIRECTORY");
  const std::string control = std::string(directory ? directory : "/tmp/nvidia-mps") + "/control";
  return access(control.c_str(), F_OK) == 0;
}

// A container can have the driver without its PTX compiler, which only a load of PTX reveals.
Result CompileEmptyKernel(Handle context) {
  if (const Result result = Call(kCtxSetCurrent, context); result != kSuccess) return result;
  PrintLine(std::string("calling ") + kModuleLoadDataEx.name);
  Handle module = nullptr;
  std::string log;
  const Result result = LoadPtx(kEmptyKernel, module, log);
  if (result == kSuccess) kModuleUnload(module);
  std::ranges::replace(log, '\n', ' ');
  if (!log.empty()) PrintLine("log " + log);
  return result;
}

void Probe() {
  PrintLine("calling dlopen");
  if (const std::string error = Load(); !error.empty()) return PrintLine("unloadable " + error);
  if (!Find(kInit.name)) return PrintLine("unloadable libcuda.so.1 has no cuInit");
  if (Dl_info info = {}; dladdr(Find(kInit.name), &info))
    PrintLine(std::string("library ") + info.dli_fname);
  if (int version = 0; Call(kDriverGetVersion, &version) == kSuccess) {
    PrintLine("version " + std::to_string(version));
  }

  int count = 0;
  if (!Check(Call(kInit, 0U)) || !Check(Call(kDeviceGetCount, &count))) return;
  std::vector<Device> shared;
  bool any_exclusive = false;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    Device device = 0;
    if (!Check(Call(kDeviceGet, &device, ordinal))) return;
    // The next two calls print no "calling" line, so that many GPUs fit in the tail of the output.
    int mode = 0;
    size_t bytes = 0;
    kDeviceGetAttribute(&mode, kComputeModeAttribute, device);
    kDeviceTotalMem(&bytes, device);
    PrintLine("device " + Describe(device));
    PrintLine("mode " + std::to_string(mode));
    PrintLine("memory " + std::to_string(bytes >> 20));
    // MPS's server is the one process of an exclusive GPU, and its clients share the GPU.
    const bool mps = mode != kProhibitedMode && UsesMps(device);
    if (mps) PrintLine("mps");
    if (mode == 0 || mps) shared.push_back(device);
    any_exclusive = any_exclusive || (mode != 0 && mode != kProhibitedMode && !mps);
  }

  // A full or broken GPU is still listed, and only creating a context reveals it. Skip that test if
  // any GPU is in exclusive mode, where our context could lock out another process.
  if (shared.empty() || any_exclusive || !Find(kPrimaryCtxRetain.name)) return;
  Result result = kSuccess;
  for (const Device device : shared) {
    Handle context = nullptr;
    result = Call(kPrimaryCtxRetain, &context, device);
    if (result == kSuccess) {
      result = CompileEmptyKernel(context);
      kPrimaryCtxRelease(device);
      break;
    }
  }
  Check(result);
}

void AskNvml(std::span<char*> uuids) {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  const auto call = [&]<typename... Args>(const char* name, Args... args) {
    auto* function = reinterpret_cast<int (*)(Args...)>(library ? dlsym(library, name) : nullptr);
    return function ? function(args...) : -1;
  };
  if (call("nvmlInit_v2") != 0) return;
  for (const std::string uuid : uuids) {
    Handle device = nullptr;
    // The CUDA driver does not say which of its devices are MIG instances.
    if (call("nvmlDeviceGetHandleByUUID", uuid.c_str(), &device) != 0 &&
        call("nvmlDeviceGetHandleByUUID", ("MIG" + uuid.substr(3)).c_str(), &device) != 0) {
      continue;
    }
    struct {
      uint64_t total, free, used;
    } memory = {};
    if (call("nvmlDeviceGetMemoryInfo", device, &memory) != 0) continue;
    std::string line = "load " + uuid;
    for (const uint64_t bytes : {memory.used, memory.free})
      line += " " + std::to_string(bytes >> 20);
    for (const char* list : {"nvmlDeviceGetComputeRunningProcesses_v3",
                             "nvmlDeviceGetMPSComputeRunningProcesses_v3"}) {
      // Given no buffer for the list, the call fails but still sets the count.
      unsigned processes = 0;
      const int result = call(list, device, &processes, Handle());
      line +=
          result == 0 || result == kNvmlInsufficientSize ? " " + std::to_string(processes) : " -1";
    }
    PrintLine(line);
  }
}

}  // namespace
}  // namespace spotter::cuda

int main(int argc, char** argv) {
  if (argc > 1) {
    spotter::cuda::AskNvml({argv + 1, argv + argc});
  } else {
    spotter::cuda::Probe();
  }
  spotter::cuda::PrintLine("done");
  // Skip the driver's exit handlers, which can hang.
  _exit(0);
}
