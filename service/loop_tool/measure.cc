#include "service/loop_tool/measure.h"

#include <algorithm>
#include <chrono>

#include "base/status_macros.h"

namespace spotter::loop_tool {
namespace {

constexpr int64_t kGrowth = 8;
// A sample lasts long enough to hide the cost of reading the clock and of starting a GPU.
constexpr double kSampleSeconds = 200e-6;
constexpr double kSamplingSeconds = 3e-3;
constexpr std::chrono::milliseconds kRunLimit{20};
constexpr int kMinSamples = 3;
constexpr int kMaxSamples = 15;

}  // namespace

absl::StatusOr<double> MeasureGigaflops(const Schedule& schedule, Backend& backend,
                                        Arrays& arrays) {
  int64_t added = 0;
  const auto time = [&](int64_t count, int times) -> absl::StatusOr<double> {
    ASSIGN_OR_RETURN(const Timing timing, backend.Run(count, times, kRunLimit));
    added = timing.additions;
    return std::max(timing.seconds, 1e-9);
  };
  RETURN_IF_ERROR(backend.Compile(schedule.Lower()));

  // A run over no elements shows what every run costs, which is no fault of the schedule. The first
  // launch of a kernel is slower, so there are two.
  ASSIGN_OR_RETURN(const double first_empty_run, time(0, 1));
  ASSIGN_OR_RETURN(const double second_empty_run, time(0, 1));
  // A run is slow if it also takes over a nanosecond for each element of the whole array. A
  // schedule that slow is limited by loop overhead, not memory, so timing part of the array is
  // enough.
  const double slow_seconds =
      std::min(first_empty_run, second_empty_run) +
      std::clamp(1e-9 * static_cast<double>(schedule.elements()), 1e-3, 20e-3);

  // Grow the run until it covers the array or is slow. These runs also serve as the warm-up.
  int64_t count = 1;
  double seconds = 0;
  do {
    count = std::min(count * kGrowth, schedule.elements());
    ASSIGN_OR_RETURN(seconds, time(count, 1));
    // Repeat a slow run once, because another program may have been using the device.
    if (seconds > slow_seconds) {
      ASSIGN_OR_RETURN(seconds, time(count, 1));
    }
  } while (count < schedule.elements() && seconds <= slow_seconds);

  arrays.ClearOutput(count);
  RETURN_IF_ERROR(backend.UploadOutput(count));
  const int times = static_cast<int>(std::clamp(kSampleSeconds / seconds, 1.0, 10'000.0));
  // Noise only ever adds time, so the fastest sample is the truest.
  double fastest = 0;
  int64_t reached = 0;
  double spent = 0;
  for (int sample = 0; sample < kMinSamples || (sample < kMaxSamples && spent < kSamplingSeconds);
       ++sample) {
    ASSIGN_OR_RETURN(seconds, time(count, times));
    fastest = std::max(fastest, static_cast<double>(added) / seconds);
    reached = std::max(reached, std::min(added, count));
    spent += seconds;
  }
  RETURN_IF_ERROR(backend.DownloadOutput(count));
  RETURN_IF_ERROR(arrays.CheckOutput(reached));
  return fastest / 1e9;
}

}  // namespace spotter::loop_tool
