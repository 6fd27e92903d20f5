#include <array>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/cuda_driver.h"
#include "base/cuda_result.h"
#include "base/status_macros.h"
#include "service/loop_tool/backend.h"
#include "service/loop_tool/ptx.h"

namespace spotter::loop_tool {
namespace {

absl::Status StatusOf(const char* function, cuda::Result result, const std::string& log = "") {
  if (result == cuda::kSuccess) return absl::OkStatus();
  return absl::InternalError(
      absl::StrCat(function, " returned ", cuda::ResultName(result), log.empty() ? "" : ": ", log));
}

template <typename... Params, typename... Args>
absl::Status Call(const cuda::Function<Params...>& function, Args... args) {
  return StatusOf(function.name, function(args...));
}

size_t BytesFor(int64_t count) { return (count + Arrays::kGuard) * sizeof(float); }

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(Arrays& arrays) : arrays_(arrays) {}
  CudaBackend(const CudaBackend&) = delete;
  CudaBackend& operator=(const CudaBackend&) = delete;

  ~CudaBackend() override {
    if (!context_) return;
    cuda::kCtxSetCurrent(context_);
    UnloadModule();
    for (const cuda::DevicePointer memory : {a_, b_, c_}) {
      if (memory) cuda::kMemFree(memory);
    }
    for (const cuda::Handle event : {start_, end_}) {
      if (event) cuda::kEventDestroy(event);
    }
    cuda::kPrimaryCtxRelease(device_);
  }

  absl::Status Open() {
    if (const std::string error = cuda::Load(); !error.empty()) {
      return absl::FailedPreconditionError("cannot load the CUDA driver: " + error);
    }
    RETURN_IF_ERROR(Call(cuda::kInit, 0U));
    RETURN_IF_ERROR(Call(cuda::kDeviceGet, &device_, 0));
    RETURN_IF_ERROR(Call(cuda::kPrimaryCtxRetain, &context_, device_));
    RETURN_IF_ERROR(Call(cuda::kCtxSetCurrent, context_));
    for (cuda::Handle* event : {&start_, &end_})
      RETURN_IF_ERROR(Call(cuda::kEventCreate, event, 0U));
    const size_t bytes = BytesFor(arrays_.elements());
    for (cuda::DevicePointer* memory : {&a_, &b_, &c_}) {
      RETURN_IF_ERROR(Call(cuda::kMemAlloc, memory, bytes));
    }
    RETURN_IF_ERROR(Call(cuda::kMemcpyHtoD, a_, arrays_.a(), bytes));
    return Call(cuda::kMemcpyHtoD, b_, arrays_.b(), bytes);
  }

  absl::Status Compile(const std::vector<Level>& levels) override {
    RETURN_IF_ERROR(Enter());
    UnloadModule();
    kernel_ = GenerateKernel(levels);
    std::string log;
    const cuda::Result loaded = cuda::LoadPtx(kernel_.ptx.c_str(), module_, log);
    RETURN_IF_ERROR(StatusOf(cuda::kModuleLoadDataEx.name, loaded, log));
    return Call(cuda::kModuleGetFunction, &function_, module_, kKernelName);
  }

  absl::StatusOr<Timing> Run(int64_t count, int times, std::chrono::nanoseconds) override {
    return RunOn(a_, count, times);
  }

  // Like Run(), with `a` in place of the first input.
  absl::StatusOr<Timing> RunOn(cuda::DevicePointer a, int64_t count, int times) {
    RETURN_IF_ERROR(Enter());
    std::array<void*, 4> parameters = {&a, &b_, &c_, &count};
    RETURN_IF_ERROR(Call(cuda::kEventRecord, start_, nullptr));
    for (int i = 0; i < times; ++i) {
      RETURN_IF_ERROR(Call(cuda::kLaunchKernel, function_, kernel_.blocks, 1U, 1U,
                           kernel_.threads_per_block, 1U, 1U, 0U, nullptr, parameters.data(),
                           nullptr));
    }
    RETURN_IF_ERROR(Call(cuda::kEventRecord, end_, nullptr));
    RETURN_IF_ERROR(Call(cuda::kCtxSynchronize));
    float milliseconds = 0;
    RETURN_IF_ERROR(Call(cuda::kEventElapsedTime, &milliseconds, start_, end_));
    return Timing{count * times, milliseconds / 1e3};
  }

  absl::Status UploadOutput(int64_t count) override {
    RETURN_IF_ERROR(Enter());
    return Call(cuda::kMemcpyHtoD, c_, arrays_.c(), BytesFor(count));
  }

  absl::Status DownloadOutput(int64_t count) override {
    RETURN_IF_ERROR(Enter());
    return Call(cuda::kMemcpyDtoH, arrays_.c(), c_, BytesFor(count));
  }

 private:
  // CUDA's current context is per thread, and each call may arrive on a different thread.
  absl::Status Enter() const { return Call(cuda::kCtxSetCurrent, context_); }

  void UnloadModule() {
    if (module_) cuda::kModuleUnload(module_);
    module_ = nullptr;
  }

  Arrays& arrays_;
  cuda::Device device_ = 0;
  cuda::Handle context_ = nullptr;
  cuda::DevicePointer a_ = 0;
  cuda::DevicePointer b_ = 0;
  cuda::DevicePointer c_ = 0;
  cuda::Handle start_ = nullptr;
  cuda::Handle end_ = nullptr;
  Kernel kernel_{};
  cuda::Handle module_ = nullptr;
  cuda::Handle function_ = nullptr;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> NewCudaBackend(Arrays& arrays) {
  auto backend = std::make_unique<CudaBackend>(arrays);
  RETURN_IF_ERROR(backend->Open());
  return backend;
}

absl::Status MakeIllegalCudaAccess() {
  Arrays arrays(1);
  CudaBackend backend(arrays);
  RETURN_IF_ERROR(backend.Open());
  RETURN_IF_ERROR(backend.Compile(Schedule(1).Lower()));
  return backend.RunOn(/*a=*/0, /*count=*/1, /*times=*/1).status();
}

}  // namespace spotter::loop_tool
