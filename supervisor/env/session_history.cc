#include "supervisor/env/session_history.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "supervisor/error/text.h"

namespace spotter::internal {
namespace {

constexpr size_t kRememberedBenchmarks = 16;

// A file's name, or else the whole URI.
std::string_view ShortName(std::string_view uri) {
  if (!uri.starts_with("file://")) return uri;
  uri = uri.substr(0, uri.rfind("?crc32c="));
  return uri.substr(uri.rfind('/') + 1);
}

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

void AddContext(const CallContext& context, ServiceError& error) {
  if (!context.journal) return;
  error.set_benchmark(ValidUtf8(context.journal->benchmark().uri()));
  for (std::string& name : context.journal->action_names()) error.add_actions(std::move(name));
  // A service that died while idle was not brought down by this session.
  if (error.method().empty()) return;

  const int last = error.actions_size();
  std::string& summary = *error.mutable_summary();
  summary += ", on ";
  if (context.own_actions == 1)
    absl::StrAppend(&summary, "action ", last, " (", error.actions(last - 1), ") of ");
  if (context.own_actions > 1)
    absl::StrAppend(&summary, "actions ", last - context.own_actions + 1, " to ", last, " of ");
  summary += ShortName(error.benchmark());
}

}  // namespace spotter::internal
