#include "supervisor/env/session_history.h"

#include <algorithm>

namespace spotter::internal {
namespace {

constexpr size_t kRememberedBenchmarks = 16;

}  // namespace

Journal SessionHistory::Begin(const compiler_gym::StartSessionRequest& request) {
  return {Remember(request.benchmark()), spaces_, request.action_space()};
}

std::shared_ptr<const Benchmark> SessionHistory::Remember(const Benchmark& benchmark) {
  const auto same_uri = [&](const auto& other) { return other->uri() == benchmark.uri(); };
  if (!benchmark.has_program()) {
    const auto found = std::ranges::find_if(benchmarks_, same_uri);
    return found != benchmarks_.end() ? *found : std::make_shared<Benchmark>(benchmark);
  }
  std::erase_if(benchmarks_, same_uri);
  if (benchmarks_.size() == kRememberedBenchmarks) benchmarks_.pop_front();
  return benchmarks_.emplace_back(std::make_shared<Benchmark>(benchmark));
}

}  // namespace spotter::internal
