#include <omp.h>
#include <sched.h>

#include <algorithm>
#include <span>

#include "service/loop_tool/backend.h"

namespace spotter::loop_tool {
namespace {

// Runs the two innermost loops. The loader picks the widest vector version that the CPU supports.
[[gnu::target_clones("avx512f", "avx2", "default")]]
void AddTiles(const float* a, const float* b, float* c, int64_t begin, int64_t end, int64_t width) {
  for (int64_t tile = begin; tile < end; tile += width) {
    const int64_t tile_end = std::min(tile + width, end);
#pragma omp simd
    for (int64_t i = tile; i < tile_end; ++i) c[i] = a[i] + b[i];
  }
}

// Linux tends to wake a worker on the CPU of the thread that woke it, which halves the speed of the
// first measurements. This moves such workers to another CPU, without pinning them.
void SpreadThreads() {
  const int leader_cpu = sched_getcpu();
#pragma omp parallel
  if (cpu_set_t allowed; omp_get_thread_num() != 0 && sched_getcpu() == leader_cpu &&
                         sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    cpu_set_t others = allowed;
    CPU_CLR(leader_cpu, &others);
    sched_setaffinity(0, sizeof others, &others);
    sched_setaffinity(0, sizeof allowed, &allowed);
  }
}

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(Arrays& arrays) : arrays_(arrays) {}

  absl::Status Compile(const std::vector<Level>& levels) override {
    levels_ = levels;
    // Nested parallelism gains nothing, so only the outermost threaded loop runs in parallel.
    bool seen = false;
    for (Level& level : levels_) {
      level.threaded = level.threaded && !seen;
      seen = seen || level.threaded;
    }
    if (seen) SpreadThreads();
    return absl::OkStatus();
  }

  absl::StatusOr<Timing> Run(int64_t count, int times, std::chrono::nanoseconds limit) override {
    const Clock::time_point start = Clock::now();
    end_time_ = start + limit;
    out_of_time_ = false;
    int64_t added = 0;
    for (int i = 0; i < times && !out_of_time_; ++i) added += RunLoop(levels_, 0, count);
    return Timing{added, std::chrono::duration<double>(Clock::now() - start).count()};
  }

 private:
  using Clock = std::chrono::steady_clock;

  // Returns the index that it reached, which is less than `end` if time ran out.
  int64_t RunLoop(std::span<const Level> levels, int64_t begin, int64_t end) {
    if (!levels[0].threaded) return RunShare(levels, begin, end);
    const int64_t stride = levels[0].stride;
    const int64_t trips = (end - begin + stride - 1) / stride;
#pragma omp parallel
    {
      const auto boundary = [&](int thread) {
        return std::min(end, begin + trips * thread / omp_get_num_threads() * stride);
      };
      RunShare(levels, boundary(omp_get_thread_num()), boundary(omp_get_thread_num() + 1));
    }
    // On a busy machine the barrier above can take milliseconds instead of a microsecond. Earlier
    // runs cannot predict that, so check the time after each one.
    out_of_time_ = Clock::now() > end_time_;
    return end;
  }

  // Runs one thread's iterations of the outermost loop in `levels`.
  int64_t RunShare(std::span<const Level> levels, int64_t begin, int64_t end) {
    const int64_t stride = levels[0].stride;
    if (levels.size() == 1 || (levels.size() == 2 && !levels[1].threaded)) {
      AddTiles(arrays_.a(), arrays_.b(), arrays_.c(), begin, end,
               levels.size() == 1 ? end - begin : stride);
      return end;
    }
    while (begin < end && !out_of_time_) {
      begin = RunLoop(levels.subspan(1), begin, std::min(begin + stride, end));
    }
    return begin;
  }

  Clock::time_point end_time_;
  bool out_of_time_ = false;
  Arrays& arrays_;
  std::vector<Level> levels_;
};

}  // namespace

std::unique_ptr<Backend> NewCpuBackend(Arrays& arrays) {
  return std::make_unique<CpuBackend>(arrays);
}

}  // namespace spotter::loop_tool
