// How a pool scales, at work and at rest.

#include <unistd.h>

#include <algorithm>
#include <optional>
#include <thread>

#include <re2/re2.h>

#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "base/process_table.h"
#include "tools/bench/bench.h"

namespace spotter::bench {
namespace {

constexpr int kStepsPerSample = 100;

Pool StartedPool(int size) {
  Pool pool = Must(Pool::Create(IdleSpec(), {.size = size}));
  for (const auto& first : Must(pool.Reset())) Must(first.status());
  return pool;
}

// Times `run`, and returns the steps a second of all `environments` together.
double Rate(int environments, absl::FunctionRef<void()> run) {
  return environments * kStepsPerSample / Time<std::ratio<1>>(run);
}

// The first number after `label` in one of a process's files.
double ReadProcField(pid_t pid, const std::string& file, const std::string& label) {
  double figure = 0;
  RE2::PartialMatch(ReadFile(absl::StrCat("/proc/", pid, "/", file)).value_or(""),
                    label + R"(\s*(\d+))", &figure);
  return figure;
}

double PrivateKibibytes(pid_t pid) {
  return ReadProcField(pid, "smaps_rollup", "Private_Dirty:") +
         ReadProcField(pid, "smaps_rollup", "Private_Clean:");
}

// The CPU time of `pids` and of this process, excluding the calling thread, which only measures.
double CpuMilliseconds(const std::vector<pid_t>& pids) {
  const auto read = [](clockid_t clock) {
    timespec used = {};
    clock_gettime(clock, &used);
    return absl::ToDoubleMilliseconds(absl::DurationFromTimespec(used));
  };
  double total = read(CLOCK_PROCESS_CPUTIME_ID) - read(CLOCK_THREAD_CPUTIME_ID);
  for (const pid_t pid : pids) {
    if (clockid_t clock = 0; clock_getcpuclockid(pid, &clock) == 0) total += read(clock);
  }
  return total;
}

}  // namespace

void BenchPool(Table& table) {
  const int cores = Must(InspectHost()).cpu().count();
  Environment alone = StartedIdle();
  std::vector<int> sizes;
  for (int size = 1; size < cores; size *= 2) sizes.push_back(size);
  sizes.push_back(cores);
  for (const int size : sizes) {
    Pool pool = StartedPool(size);
    Comparison batched{absl::StrCat("Pool of ", size, ", Step / linear"), "steps/s"};
    Comparison streamed = batched;
    streamed.what = absl::StrCat("Pool of ", size, ", Send and Recv / linear");
    for (int turn = 0; turn < 15; ++turn) {
      batched.baseline.push_back(size * Rate(1, [&] {
                                   for (int i = 0; i < kStepsPerSample; ++i)
                                     Must(alone.Step("burn"));
                                 }));
      batched.ours.push_back(Rate(size, [&] {
        const std::vector<Action> actions(size, "burn");
        for (int i = 0; i < kStepsPerSample; ++i) Must(pool.Step(actions));
      }));
      streamed.ours.push_back(Rate(size, [&] {
        for (int slot = 0; slot < size; ++slot) Must(pool.Send(slot, "burn"));
        for (int i = size; i < size * kStepsPerSample; ++i)
          Must(pool.Send(Must(pool.Recv()).front().slot, "burn"));
        Must(pool.Recv(size));
      }));
    }
    streamed.baseline = batched.baseline;
    table.insert(table.end(), {batched, streamed});
  }
}

void BenchIdle(Table& table) {
  Comparison keepers{"Keeper's private memory, of 256 / 1 MiB", "KiB", {}, {1024}};
  Comparison memory{"Memory for each service, of 256 / of 16", "KiB"};
  Comparison start{"Start for each service, of 256 / of 16", "ms"};
  Comparison idle{"CPU time of 256 idle for 1 s / 10 ms", "ms", {}, {10}};
  for (const int size : {16, 256, 16, 256, 16, 256}) {
    const bool large = size == 256;
    const double host_before = PrivateKibibytes(getpid());
    std::optional<Pool> pool;
    (large ? start.ours : start.baseline)
        .push_back(Time<std::milli>([&] { pool = StartedPool(size); }) / size);

    double total = std::max(PrivateKibibytes(getpid()) - host_before, 0.0);
    for (const pid_t pid : internal::ListDescendants(getpid())) {
      const double own = PrivateKibibytes(pid);
      total += own;
      if (large && ReadFile(absl::StrCat("/proc/", pid, "/comm")) == "spotter-keeper\n")
        keepers.ours.push_back(own);
    }
    (large ? memory.ours : memory.baseline).push_back(total / size);
    if (!large) continue;
    const std::vector<pid_t> tree = internal::ListDescendants(getpid());
    const double before = CpuMilliseconds(tree);
    std::this_thread::sleep_for(std::chrono::seconds(1));
    idle.ours.push_back(std::max(CpuMilliseconds(tree) - before, 0.0));
  }
  table = {keepers, memory, start, idle};
}

}  // namespace spotter::bench
