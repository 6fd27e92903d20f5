#include "supervisor/model/call_context.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "supervisor/error/errors.h"

namespace spotter::internal {
namespace {

constexpr size_t kMaxNameBytes = 64;

// Returns the file's name for a file:// URI, and any other URI whole.
std::string_view ShortName(std::string_view uri) {
  if (!uri.starts_with("file://")) return uri;
  uri = uri.substr(0, uri.rfind("?crc32c="));
  return uri.substr(uri.rfind('/') + 1);
}

// Describes the episode's actions from `first` to `last`, which count from 1. An error about
// `independent` steps lists only its own call's actions, so a number would mislead.
std::string DescribeActions(const ServiceError& error, int first, int last, bool independent) {
  if (first > last) return "";
  if (first < last) {
    return independent ? absl::StrCat("one of ", last - first + 1, " actions")
                       : absl::StrCat("actions ", first, " to ", last);
  }
  return absl::StrCat(independent ? "its action" : absl::StrCat("action ", last), " (",
                      Abbreviate(error.actions(last - 1), kMaxNameBytes), ")");
}

std::string DescribeObservations(const std::vector<int>& indices,
                                 const compiler_gym::GetSpacesReply& spaces) {
  std::vector<std::string_view> names;
  for (const int index : indices) {
    if (index >= 0 && index < spaces.observation_space_list_size())
      names.push_back(spaces.observation_space_list(index).name());
  }
  if (names.empty()) return "";
  return "the observation " + Abbreviate(absl::StrJoin(names, " or "), kMaxNameBytes);
}

}  // namespace

void AddContext(const CallContext& context, ServiceError& error,
                const compiler_gym::GetSpacesReply& spaces, const Activity& activity) {
  if (!context.journal) return;
  // The default benchmark is a placeholder, for services that take none.
  if (const std::string& uri = context.journal->benchmark().uri(); uri != kDefaultBenchmark)
    error.set_benchmark(ValidUtf8(uri));
  for (std::string& name : context.journal->action_names()) error.add_actions(std::move(name));
  // A service that died while idle was not brought down by this session.
  if (error.method().empty()) return;

  int last = error.actions_size();
  int first = last - context.own_actions + 1;
  std::vector<int> observations = context.observations;
  // A refusal marks its activity as failed, and a crash cannot. If the mark and the error disagree,
  // the activity is left over from an earlier call.
  const bool current = activity.failed == (error.status_code() != 0);
  const Activity::Kind kind = current ? activity.kind : Activity::kIdle;
  if (kind == Activity::kAction && activity.index >= 0 && activity.index < context.own_actions) {
    first = last = first + activity.index;
    observations.clear();
  } else if (kind == Activity::kObservation) {
    observations = {activity.index};
  }

  const std::string acting =
      DescribeActions(error, first, last, context.journal->independent_steps());
  const std::string observing = DescribeObservations(observations, spaces);
  const bool both = !acting.empty() && !observing.empty();
  const bool uncertain = both && kind != Activity::kObservation;
  std::string text = uncertain ? acting : absl::StrCat(observing, both ? " after " : "", acting);
  if (!error.benchmark().empty()) {
    absl::StrAppend(&text, text.empty() ? "" : " of ",
                    Abbreviate(ShortName(error.benchmark()), kMaxNameBytes));
  }
  if (uncertain) absl::StrAppend(&text, ", or on ", observing);
  if (!text.empty()) absl::StrAppend(error.mutable_summary(), ", on ", text);
  LimitSummary(error);
}

}  // namespace spotter::internal
