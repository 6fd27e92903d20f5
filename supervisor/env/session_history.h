#pragma once

#include <algorithm>
#include <concepts>
#include <deque>
#include <map>
#include <memory>
#include <mutex>

#include "proto/extras.h"
#include "supervisor/model/call_context.h"

namespace spotter::internal {

// The journals of a service's open sessions, kept by watching its calls. Thread-safe.
class SessionHistory {
 public:
  // `spaces` must outlive this.
  explicit SessionHistory(const compiler_gym::GetSpacesReply& spaces) : spaces_(spaces) {}

  // Notes a call that succeeded.
  template <typename Request, typename Reply>
  void Note(const Request& request, const Reply& reply) {
    namespace gym = ::compiler_gym;
    const std::scoped_lock lock(mutex_);
    if constexpr (std::same_as<Request, gym::StartSessionRequest>) {
      journals_.insert_or_assign(reply.session_id(), Begin(request)).first->second.Follow(reply);
    } else if constexpr (std::same_as<Request, gym::AddBenchmarkRequest>) {
      for (const Benchmark& benchmark : request.benchmark()) Remember(benchmark);
    } else if constexpr (std::same_as<Request, gym::EndSessionRequest>) {
      journals_.erase(request.session_id());
    } else if constexpr (requires { request.session_id(); }) {
      const auto found = journals_.find(request.session_id());
      if (found == journals_.end()) return;
      Journal& journal = found->second;
      if constexpr (requires { journal.Add(request); }) journal.Add(request);
      if constexpr (std::same_as<Request, gym::StepRequest>) journal.Follow(reply);
      if constexpr (std::same_as<Request, gym::ForkSessionRequest>)
        journals_.insert_or_assign(reply.session_id(), journal);
    }
  }

  // Describes a call that failed. If it was not `sent`, it is no part of the history.
  template <typename Request>
  CallContext Describe(const Request& request, bool sent) {
    const std::scoped_lock lock(mutex_);
    if constexpr (std::same_as<Request, compiler_gym::StartSessionRequest>) {
      if (sent) return DescribeCall(Begin(request), request, sent);
    } else if constexpr (requires { request.session_id(); }) {
      if (const auto found = journals_.find(request.session_id()); found != journals_.end())
        return DescribeCall(found->second, request, sent);
    }
    return {};
  }

 private:
  static constexpr size_t kRememberedBenchmarks = 16;

  Journal Begin(const compiler_gym::StartSessionRequest& request) {
    const auto start = Attached<extras::Start>(request);
    return {Remember(request.benchmark()), spaces_, request.action_space(),
            start ? std::make_shared<extras::Start>(*start) : nullptr};
  }

  std::shared_ptr<const Benchmark> Remember(const Benchmark& benchmark) {
    const auto same_uri = [&](const auto& other) { return other->uri() == benchmark.uri(); };
    if (!benchmark.has_program()) {
      const auto found = std::ranges::find_if(benchmarks_, same_uri);
      return found != benchmarks_.end() ? *found : std::make_shared<Benchmark>(benchmark);
    }
    std::erase_if(benchmarks_, same_uri);
    if (benchmarks_.size() == kRememberedBenchmarks) benchmarks_.pop_front();
    return benchmarks_.emplace_back(std::make_shared<Benchmark>(benchmark));
  }

  const compiler_gym::GetSpacesReply& spaces_;
  std::mutex mutex_;
  std::map<int64_t, Journal> journals_;
  // The latest benchmarks that carried a program. A later session may name one by its URI alone.
  std::deque<std::shared_ptr<const Benchmark>> benchmarks_;
};

}  // namespace spotter::internal
