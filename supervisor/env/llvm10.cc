#include "supervisor/env/llvm10.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <utility>

#include "base/status_macros.h"
#include "proto/bundle.h"
#include "proto/compiler_flags.h"
#include "supervisor/data/helper.h"
#include "supervisor/data/load.h"
#include "supervisor/env/llvm_observations.h"
#include "supervisor/guest/fork.h"
#include "supervisor/model/fingerprints.h"

namespace spotter::internal {
namespace {

constexpr char kLlvm10Helper[] = "llvm10-service";

// The latest benchmarks that were turned into bitcode, so that cycling over a dataset compiles each
// program once. Thread-safe.
class BitcodeCache {
 public:
  std::optional<Benchmark> Find(uint64_t key) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(entries_, key, &Entry::first);
    return found == entries_.end() ? std::nullopt : std::optional(found->second);
  }

  void Add(uint64_t key, const Benchmark& benchmark) {
    const std::scoped_lock lock(mutex_);
    bytes_ += entries_.emplace_front(key, benchmark).second.ByteSizeLong();
    for (; bytes_ > kMaxBytes; entries_.pop_back()) bytes_ -= entries_.back().second.ByteSizeLong();
  }

 private:
  using Entry = std::pair<uint64_t, Benchmark>;
  static constexpr size_t kMaxBytes = size_t{64} << 20;

  std::mutex mutex_;
  std::deque<Entry> entries_;
  size_t bytes_ = 0;
};

// The protocol's AddBenchmarkRequest carries the benchmarks to the helper.
absl::StatusOr<std::string> AskLlvm10Helper(const char* job, std::vector<Benchmark> benchmarks,
                                            const ServiceOptions& options) {
  compiler_gym::AddBenchmarkRequest request;
  for (Benchmark& benchmark : benchmarks) *request.add_benchmark() = std::move(benchmark);
  return RunHelper({.command = {kLlvm10Helper, job},
                    .request = request.SerializeAsString(),
                    .timeout = options.call_timeout,
                    .cancellation = options.cancellation.get()});
}

absl::StatusOr<Event> ValidateBitcode(const Event& bitcode, const Benchmark& given,
                                      const ServiceOptions& options) {
  ASSIGN_OR_RETURN(const std::optional<Benchmark> loaded, LoadFromDataset(given, options));
  Benchmark optimised;
  optimised.mutable_program()->set_contents(bitcode.byte_tensor().value());
  ASSIGN_OR_RETURN(std::string verdict,
                   AskLlvm10Helper("validate", {loaded.value_or(given), optimised}, options));
  return StringEvent(std::move(verdict));
}

}  // namespace

absl::StatusOr<std::optional<Benchmark>> ToLlvm10Bitcode(const Benchmark& given,
                                                         const ServiceOptions& options) {
  const std::string& bytes = given.program().contents();
  const bool is_users_source = given.uri().starts_with("file://") && !compiler::IsBitcode(bytes);
  if (given.has_program() && !is_users_source && !bytes.starts_with(kBundleMark))
    return std::nullopt;
  ASSIGN_OR_RETURN(const std::optional<Benchmark> loaded, LoadFromDataset(given, options));
  const Benchmark& benchmark = loaded ? *loaded : given;

  auto& cache = PerProcess<BitcodeCache>();
  const uint64_t key = Fingerprint(benchmark);
  if (std::optional<Benchmark> known = cache.Find(key)) return known;
  ASSIGN_OR_RETURN(const std::string result, AskLlvm10Helper("prepare", {benchmark}, options));
  Benchmark prepared;
  prepared.ParseFromString(result);
  // A user's own program may include headers that change, so it is compiled each time.
  if (!given.has_program()) cache.Add(key, prepared);
  return prepared;
}

DerivedObservation Llvm10Validation() {
  return {StringObservation("validation", {.deterministic = false, .platform_dependent = true}),
          "Bitcode", ValidateBitcode};
}

void AddCompilerGymClientWork(EnvironmentSpec& spec) {
  spec.program.gpu_use = GpuUse::kNever;
  spec.prepare_benchmark = ToLlvm10Bitcode;
  spec.derived_observations = DerivedLlvmObservations();
  spec.derived_observations.push_back(Llvm10Validation());
}

}  // namespace spotter::internal
