#include "supervisor/model/journal.h"

#include <utility>

#include "proto/extras.h"

namespace spotter::internal {

Journal::Journal(std::shared_ptr<const Benchmark> benchmark,
                 const compiler_gym::GetSpacesReply& spaces, int action_space,
                 std::shared_ptr<const extras::Start> start)
    : benchmark_(std::move(benchmark)),
      action_space_(action_space),
      start_(std::move(start)),
      independent_steps_(TraitsOf(spaces).independent_steps()) {
  const bool known = action_space >= 0 && action_space < spaces.action_space_list_size();
  table_ =
      std::make_shared<ActionTable>(known ? spaces.action_space_list(action_space) : ActionSpace());
}

void Journal::Add(const compiler_gym::StepRequest& request, absl::Duration took) {
  if (request.action_size() > 1) took /= request.action_size();
  for (const Event& action : request.action())
    entries_.emplace_back(TakenAction{action, table_, took});
}

void Journal::Add(const compiler_gym::SendSessionParameterRequest& request) {
  entries_.insert(entries_.end(), request.parameter().begin(), request.parameter().end());
}

std::vector<std::string> Journal::action_names() const {
  std::vector<std::string> names;
  for (const Entry& entry : entries_) {
    if (const auto* action = std::get_if<TakenAction>(&entry))
      names.push_back(action->table->NameOf(action->event));
  }
  return names;
}

Journal Journal::Prefix(size_t count) const {
  Journal prefix = *this;
  prefix.entries_.resize(count);
  // The first action that is left out knows the action space that was then in force.
  for (size_t i = entries_.size(); i-- > count;) {
    if (const auto* action = std::get_if<TakenAction>(&entries_[i])) prefix.table_ = action->table;
  }
  return prefix;
}

Journal Journal::WithoutActions() const {
  // The members are copied one by one, because the actions may be many and large.
  Journal rest;
  rest.benchmark_ = benchmark_;
  rest.action_space_ = action_space_;
  rest.start_ = start_;
  rest.independent_steps_ = independent_steps_;
  rest.table_ = table_;
  for (const Entry& entry : entries_) {
    if (!std::holds_alternative<TakenAction>(entry)) rest.entries_.push_back(entry);
  }
  return rest;
}

CrashReport::Episode Journal::ToProto() const {
  CrashReport::Episode episode;
  *episode.mutable_benchmark() = *benchmark_;
  episode.set_action_space(action_space_);
  if (start_) *episode.mutable_start() = *start_;
  for (const Entry& entry : entries_) {
    CrashReport::Episode::Entry* stored = episode.add_entries();
    if (const auto* action = std::get_if<TakenAction>(&entry)) {
      *stored->mutable_action() = action->event;
      stored->set_name(action->table->NameOf(action->event));
    } else {
      *stored->mutable_parameter() = std::get<compiler_gym::SessionParameter>(entry);
    }
  }
  return episode;
}

std::vector<EpisodeSnapshot::Call> Journal::ToCalls(size_t skipped_actions) const {
  using Batch = std::vector<EpisodeSnapshot::TakenAction>;
  std::vector<EpisodeSnapshot::Call> calls;
  const ActionTable* table = nullptr;
  for (const Entry& entry : entries_) {
    if (skipped_actions > 0) {
      skipped_actions -= std::holds_alternative<TakenAction>(entry);
    } else if (const auto* action = std::get_if<TakenAction>(&entry)) {
      if (std::exchange(table, action->table.get()) != action->table.get())
        calls.emplace_back(Batch());
      std::get<Batch>(calls.back()).push_back({action->event, table->UniqueName(action->event)});
    } else {
      table = nullptr;
      calls.emplace_back(std::get<compiler_gym::SessionParameter>(entry));
    }
  }
  return calls;
}

}  // namespace spotter::internal
