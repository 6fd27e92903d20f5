// What a start costs: cold, warm, after a kill, and from a large host.

#include <sys/mman.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <optional>

#include "tools/bench/bench.h"

namespace spotter::bench {
namespace {

constexpr int kTurns = 100;

// Times `start`, excluding the destruction of its result.
template <typename Start>
double TimeStart(const Start& start) {
  std::optional<decltype(start())> started;
  return Time<std::milli>([&] { started.emplace(start()); });
}

std::unique_ptr<Unsupervised> FirstBareReply() {
  auto server = std::make_unique<Unsupervised>(std::vector{BuiltProgram("bare_server")});
  grpc::ClientContext context;
  compiler_gym::GetVersionReply reply;
  if (!(*server)->GetVersion(&context, {}, &reply).ok()) Must(absl::UnknownError("no reply"));
  return server;
}

double TimeColdStart() {
  return TimeStart([] { return StartedIdle(); });
}

}  // namespace

void BenchStarts(Table& table) {
  Comparison cold{"Make to first observation / bare gRPC server", "ms"};
  Comparison warm{"The same from a warm spare", "ms"};
  // Before the timing starts, the spares run the CUDA probe and a first call initialises gRPC.
  WarmSpares spares = Must(WarmSpares::Create(IdleSpec()));
  const std::unique_ptr<Unsupervised> warm_client = FirstBareReply();
  for (int turn = 0; turn < kTurns; ++turn) {
    cold.baseline.push_back(TimeStart(FirstBareReply));
    cold.ours.push_back(TimeColdStart());
    warm.ours.push_back(TimeStart([&] {
      Environment environment = Must(spares.Make());
      Must(environment.Reset());
      return environment;
    }));
    spares.Await();
  }
  warm.baseline = cold.baseline;
  table = {cold, warm};
}

void BenchRecovery(Table& table) {
  // Reports are stored as usual, but not among the user's own.
  std::string store = std::filesystem::temp_directory_path() / "spotter-bench-XXXXXX";
  if (!mkdtemp(store.data())) Must(absl::ErrnoToStatus(errno, store));
  setenv("XDG_STATE_HOME", store.c_str(), 1);

  Comparison& row = table.emplace_back("Recovery / cold start and one batch", "ms");
  const std::vector<Action> actions(100, 0);
  for (int turn = 0; turn < kTurns; ++turn) {
    row.baseline.push_back(TimeStart([&] {
      Environment fresh = StartedIdle();
      Must(fresh.Multistep(actions));
      return fresh;
    }));
    Environment environment = StartedIdle();
    for (const Action& action : actions) Must(environment.Step(action));
    row.ours.push_back(Time<std::milli>([&] {
      kill(environment.pid(), SIGKILL);
      while (environment.recoveries() == 0) Must(environment.Observe("steps"));
    }));
  }
  std::filesystem::remove_all(store);
}

void BenchLargeHost(Table& table) {
  constexpr size_t kBytes = size_t{4} << 30;
  Comparison& row = table.emplace_back("Start from a 4 GiB host / a small one", "ms");
  for (int turn = 0; turn < 4; ++turn) {
    for (int i = 0; i < kTurns / 4; ++i) row.baseline.push_back(TimeColdStart());
    void* ballast =
        mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (ballast == MAP_FAILED) Must(absl::ErrnoToStatus(errno, "cannot map 4 GiB"));
    // Small pages are what make a fork slow.
    madvise(ballast, kBytes, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < kBytes; at += 4096) static_cast<volatile char*>(ballast)[at] = 1;
    for (int i = 0; i < kTurns / 4; ++i) row.ours.push_back(TimeColdStart());
    munmap(ballast, kBytes);
  }
}

}  // namespace spotter::bench
