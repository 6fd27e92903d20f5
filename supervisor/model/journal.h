#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "proto/crash_report.pb.h"
#include "supervisor/model/action_table.h"
#include "supervisor/model/snapshot.h"

namespace spotter::internal {

// One session's history: its benchmark and seed, and every action and parameter in order. A plain
// value.
class Journal {
 public:
  struct TakenAction {
    Event event;
    // The action space in which the action was taken, which gives the action its name.
    std::shared_ptr<const ActionTable> table;
    // The action's share of its call's time.
    absl::Duration took;
  };
  using Entry = std::variant<TakenAction, compiler_gym::SessionParameter>;

  // `start` is null for a service that takes no seed.
  Journal(std::shared_ptr<const Benchmark> benchmark, const compiler_gym::GetSpacesReply& spaces,
          int action_space, std::shared_ptr<const extras::Start> start = nullptr);

  void Add(const compiler_gym::StepRequest& request, absl::Duration took = absl::ZeroDuration());
  void Add(const compiler_gym::SendSessionParameterRequest& request);

  // Switches to the reply's new action space, if it has one.
  template <typename Reply>
  void Follow(const Reply& reply) {
    if (reply.has_new_action_space())
      table_ = std::make_shared<ActionTable>(reply.new_action_space());
  }

  const Benchmark& benchmark() const { return *benchmark_; }
  int action_space() const { return action_space_; }
  const extras::Start* start() const { return start_.get(); }
  // No action depends on those before it, so a replay needs only the parameters.
  bool independent_steps() const { return independent_steps_; }
  const ActionTable& table() const { return *table_; }
  const std::vector<Entry>& entries() const { return entries_; }
  std::vector<std::string> action_names() const;

  // Returns the journal as it was when it had `count` entries.
  Journal Prefix(size_t count) const;
  Journal WithoutActions() const;

  CrashReport::Episode ToProto() const;
  // Returns what follows the first `skipped_actions`. Neighbouring actions of one action space make
  // one call.
  std::vector<EpisodeSnapshot::Call> ToCalls(size_t skipped_actions) const;

 private:
  Journal() = default;

  std::shared_ptr<const Benchmark> benchmark_;
  int action_space_ = 0;
  std::shared_ptr<const extras::Start> start_;
  bool independent_steps_ = false;
  std::shared_ptr<const ActionTable> table_;
  std::vector<Entry> entries_;
};

// Returns the seed and options of a stored episode, or null if it has none.
inline std::shared_ptr<const extras::Start> StartOf(const CrashReport::Episode& stored) {
  return stored.has_start() ? std::make_shared<extras::Start>(stored.start()) : nullptr;
}

}  // namespace spotter::internal
