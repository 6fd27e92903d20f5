#include "supervisor/host/cuda_verdict.h"

#include <algorithm>
#include <csignal>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/cuda_result.h"
#include "base/shortage.h"
#include "base/text.h"
#include "supervisor/error/errors.h"
#include "supervisor/error/signals.h"
#include "supervisor/host/visible_devices.h"

namespace spotter::internal {
namespace {

constexpr int kNoDevice = 100;
constexpr int kInvalidDevice = 101;
constexpr int kDriverMismatch = 803;

// $LIBRARY stands for the file that was loaded.
struct Remedy {
  int result;
  std::string_view meaning;
  std::string_view hint;
  bool passing = false;
};

constexpr std::string_view kMpsMeaning = "the MPS daemon is unreachable, recovering or full";
constexpr std::string_view kMpsHint = "Check nvidia-cuda-mps-control and CUDA_MPS_PIPE_DIRECTORY.";

constexpr std::string_view kNoKernelMeaning =
    "the driver cannot compile an empty kernel for this GPU";
constexpr std::string_view kNoKernelHint =
    "The GPU needs compute capability 5.0 or later. If it has that, reinstall the NVIDIA driver.";

constexpr std::string_view kPrebuiltAdvice =
    "\nA program whose kernels are all prebuilt can still run, if you set the device to cuda.";
constexpr int kPtxFailures[] = {209, 218, 221, 222, 223};

constexpr Remedy kRemedies[] = {
    {2, "the driver ran out of address space or GPU memory",
     "Free GPU memory, or lift `ulimit -v`. Under AddressSanitizer, set "
     "ASAN_OPTIONS=protect_shadow_gap=0.",
     true},
    {3, "the driver did not initialise", "Check that `nvidia-smi` works. If not, reboot."},
    {34, "$LIBRARY is the CUDA toolkit's link-time stub, not a driver",
     "Take its directory out of LD_LIBRARY_PATH or the loader's cache."},
    {35, "the driver is too old", "Update the NVIDIA driver."},
    {36, "the driver is too old", "Update the NVIDIA driver."},
    {46, "every GPU is taken by another process",
     "See `nvidia-smi -q -d COMPUTE`. Stop its holder, or choose another GPU with "
     "CUDA_VISIBLE_DEVICES.",
     true},
    {kInvalidDevice, "CUDA_VISIBLE_DEVICES repeats an entry, or one GPU is broken",
     "Correct that variable, or use it to try the GPUs one at a time."},
    {102, "this virtual GPU has no licence", "Ask the machine's administrator for one."},
    {209, kNoKernelMeaning, kNoKernelHint},
    {218, kNoKernelMeaning, kNoKernelHint},
    {221, "the driver's PTX compiler is missing",
     "Put libnvidia-ptxjitcompiler.so.1, in the driver's own version, on the library path."},
    {222, "the driver's PTX compiler is too old", "Update the NVIDIA driver."},
    {223, "the driver's PTX compiler is turned off",
     "Unset CUDA_DISABLE_JIT and CUDA_DISABLE_PTX_JIT."},
    {304, "a system call that the driver needs was refused",
     "Relax any seccomp or Landlock policy, and check `ulimit -n` and `ulimit -u`. nvidia-smi can "
     "work even so.",
     true},
    {802, "the NVSwitch fabric is not ready",
     "Start nvidia-fabricmanager, in the driver's own version. Just after boot, wait a little.",
     true},
    {kDriverMismatch, "$LIBRARY and the kernel module are different versions",
     "Reboot if the driver was just upgraded. Otherwise remove that stray library."},
    {804, "$LIBRARY is a forward-compatibility driver, which this GPU does not support",
     "Take the compat directory out of LD_LIBRARY_PATH, update the machine's driver, or reboot."},
    {805, kMpsMeaning, kMpsHint, true},
    {807, kMpsMeaning, kMpsHint, true},
    {808, kMpsMeaning, kMpsHint, true},
    {809, kMpsMeaning, kMpsHint, true},
    {999, "the nvidia_uvm module is missing, or was broken by a suspend",
     "Run `nvidia-modprobe -u -c 0`, or stop all GPU programs and reload nvidia_uvm, or reboot."},
};
constexpr Remedy kOtherResult = {0, "the CUDA driver $LIBRARY does not work",
                                 "Check `nvidia-smi` and the kernel log, or reinstall the driver."};

struct ProbeOutput {
  CudaReport report;
  std::string last_call;
  std::string load_error;
  std::string ptx_log;
  int failure = 0;
  bool done = false;
};

ProbeOutput Parse(std::string_view output) {
  ProbeOutput parsed;
  const std::string text = ValidUtf8(output);
  for (std::string_view line : absl::StrSplit(text, '\n')) {
    if (!absl::ConsumePrefix(&line, "spotter-probe ")) continue;
    using Pair = std::pair<std::string_view, std::string_view>;
    const auto [key, value] = Pair(absl::StrSplit(line, absl::MaxSplits(' ', 1)));
    int number = 0;
    if (key == "calling") {
      parsed.last_call = value;
    } else if (key == "unloadable") {
      parsed.load_error = value;
    } else if (key == "library") {
      parsed.report.set_library(value);
    } else if (key == "version" && absl::SimpleAtoi(value, &number)) {
      parsed.report.set_version(absl::StrCat(number / 1000, ".", number % 1000 / 10));
    } else if (key == "failed" && absl::SimpleAtoi(value, &number)) {
      parsed.failure = number;
    } else if (key == "device") {
      const auto [uuid, name] = Pair(absl::StrSplit(value, absl::MaxSplits(' ', 1)));
      CudaReport::Gpu* gpu = parsed.report.add_devices();
      gpu->set_uuid(uuid);
      gpu->set_name(name);
    } else if (key == "mode" && absl::SimpleAtoi(value, &number) &&
               !parsed.report.devices().empty()) {
      parsed.report.mutable_devices()->rbegin()->set_mode(
          number == cuda::kProhibitedMode ? CudaReport::Gpu::PROHIBITED
          : number == 0                   ? CudaReport::Gpu::SHARED
                                          : CudaReport::Gpu::EXCLUSIVE);
    } else if (key == "memory" && absl::SimpleAtoi(value, &number) &&
               !parsed.report.devices().empty()) {
      parsed.report.mutable_devices()->rbegin()->set_memory_mib(number);
    } else if (key == "mps" && !parsed.report.devices().empty()) {
      parsed.report.mutable_devices()->rbegin()->set_mps(true);
      parsed.report.mutable_devices()->rbegin()->set_mode(CudaReport::Gpu::SHARED);
    } else if (key == "log") {
      parsed.ptx_log = absl::StripAsciiWhitespace(value);
    } else if (key == "done") {
      parsed.done = true;
    }
  }
  return parsed;
}

struct VerdictBuilder {
  const ProbeEvidence& evidence;
  const ProbeOutput& parsed;

  CudaVerdict Verdict(CudaReport::State state, std::string_view reason,
                      std::string_view hint) const {
    CudaVerdict verdict{parsed.report};
    const std::string& library = parsed.report.library();
    verdict.report.set_state(state);
    verdict.report.set_reason(ValidUtf8(
        absl::StrReplaceAll(reason, {{"$LIBRARY", library.empty() ? "libcuda.so.1" : library}})));
    verdict.report.set_hint(ValidUtf8(hint));
    return verdict;
  }

  CudaVerdict Unfinished() const {
    const ProcessExit& exit = evidence.exit;
    const std::string how =
        evidence.timed_out_after ? absl::StrCat("hung for ", *evidence.timed_out_after)
        : exit.exit_code         ? absl::StrCat("exited with code ", *exit.exit_code)
                                 : absl::StrCat("crashed (", SignalName(exit.signal), ")");
    if (parsed.last_call.empty()) {
      CudaVerdict verdict =
          Verdict(CudaReport::BROKEN,
                  absl::StrCat("the CUDA probe ", how, " before it could load the driver. ",
                               Abbreviate(absl::StripAsciiWhitespace(exit.stderr_tail), 300)),
                  "Check LD_PRELOAD and LD_LIBRARY_PATH, or allow a longer start timeout.");
      verdict.passing = true;
      return verdict;
    }
    if (!evidence.timed_out_after && (exit.signal == SIGKILL || exit.signal == SIGTERM)) {
      CudaVerdict verdict =
          Verdict(CudaReport::BROKEN,
                  absl::StrCat("the CUDA probe was killed (", SignalName(exit.signal), ")"),
                  "That says nothing about the driver. The next start probes it again.");
      verdict.passing = true;
      return verdict;
    }
    std::string hint =
        "Look for Xid errors in the kernel log (`dmesg`). A reboot usually clears them.";
    if (evidence.timed_out_after) {
      hint = absl::StrCat("It may only be slow. Allow a longer start timeout (",
                          OptionName("start-timeout"),
                          "), or turn on persistence mode (`nvidia-smi -pm 1`, as root).\n", hint);
    }
    CudaVerdict verdict =
        Verdict(CudaReport::BROKEN,
                absl::StrCat("the CUDA driver $LIBRARY ", how, " in ", parsed.last_call), hint);
    verdict.dangerous = true;
    return verdict;
  }

  CudaVerdict Unloadable() const {
    if (const std::optional<Shortage> shortage = FindShortage(parsed.load_error)) {
      CudaVerdict verdict =
          Verdict(CudaReport::BROKEN, "the CUDA driver cannot be loaded: " + parsed.load_error,
                  SystemHint(shortage->error_number));
      verdict.passing = true;
      return verdict;
    }
    if (!absl::StartsWith(parsed.load_error,
                          "libcuda.so.1: cannot open shared object file: No such")) {
      return Verdict(CudaReport::BROKEN, "the CUDA driver cannot be loaded: " + parsed.load_error,
                     "Remove that file from the library path, or reinstall the NVIDIA driver.");
    }
    return Verdict(CudaReport::NO_DRIVER, "no CUDA driver (libcuda.so.1) is on the library path",
                   evidence.driver_directory.empty()
                       ? "If this machine has an NVIDIA GPU, install its driver (the CUDA toolkit "
                         "has none), or start the container with --gpus."
                       : absl::StrCat("There is one in ", evidence.driver_directory,
                                      ". Add that directory to LD_LIBRARY_PATH."));
  }

  CudaVerdict NoDevice(std::string_view result) const {
    if (evidence.cuda_visible_devices) {
      return Verdict(CudaReport::NO_DEVICE,
                     absl::StrCat("the CUDA driver finds no GPU with CUDA_VISIBLE_DEVICES=\"",
                                  *evidence.cuda_visible_devices, "\"", result),
                     "Unset CUDA_VISIBLE_DEVICES, or set it to a GPU that `nvidia-smi -L` lists.");
    }
    return Verdict(CudaReport::NO_DEVICE, absl::StrCat("the CUDA driver finds no GPU", result),
                   "On Colab, choose a GPU runtime. Elsewhere check `nvidia-smi`, access to "
                   "/dev/nvidia*, and that the job asked for a GPU.");
  }

  CudaVerdict Failed() const {
    std::string result =
        absl::StrCat(": ", parsed.last_call, " returned ", cuda::ResultName(parsed.failure));
    if (parsed.failure == kNoDevice) return NoDevice(result);
    if (parsed.failure == kDriverMismatch && !evidence.kernel_module.empty()) {
      absl::StrAppend(&result, ", with ", evidence.kernel_module);
    }
    if (!parsed.ptx_log.empty()) absl::StrAppend(&result, ": ", Abbreviate(parsed.ptx_log, 500));
    Remedy remedy = kOtherResult;
    for (const Remedy& known : kRemedies) {
      if (known.result == parsed.failure) remedy = known;
    }
    CudaVerdict verdict =
        Verdict(CudaReport::BROKEN, absl::StrCat(remedy.meaning, result), remedy.hint);
    verdict.passing = remedy.passing;
    verdict.only_ptx_fails = std::ranges::count(kPtxFailures, parsed.failure) > 0;
    if (verdict.only_ptx_fails) verdict.report.mutable_hint()->append(kPrebuiltAdvice);
    return verdict;
  }
};

}  // namespace

CudaVerdict JudgeProbe(const ProbeEvidence& evidence) {
  ProbeOutput parsed = Parse(evidence.exit.stdout_tail);
  // After any other failure, the device list shows nothing about CUDA_VISIBLE_DEVICES.
  if (parsed.done && parsed.load_error.empty() &&
      (parsed.failure == 0 || parsed.failure == kNoDevice || parsed.failure == kInvalidDevice ||
       std::ranges::count(kPtxFailures, parsed.failure) > 0)) {
    ExplainVisibleDevices(evidence.cuda_visible_devices, parsed.report);
  }
  const VerdictBuilder builder{evidence, parsed};
  if (!parsed.done) return builder.Unfinished();
  if (!parsed.load_error.empty()) return builder.Unloadable();
  if (parsed.failure != 0) return builder.Failed();
  if (parsed.report.devices().empty()) return builder.NoDevice("");
  if (std::ranges::count(parsed.report.devices(), CudaReport::Gpu::PROHIBITED,
                         &CudaReport::Gpu::mode) == parsed.report.devices_size()) {
    return builder.Verdict(CudaReport::BROKEN, "every GPU has its compute mode set to prohibited",
                           "As root, run `nvidia-smi -c DEFAULT`.");
  }
  return builder.Verdict(CudaReport::READY, "", "");
}

}  // namespace spotter::internal
