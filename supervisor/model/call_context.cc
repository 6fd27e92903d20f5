#include "supervisor/model/call_context.h"

#include "absl/strings/str_cat.h"
#include "supervisor/error/text.h"

namespace spotter::internal {
namespace {

// Returns the file's name for a file:// URI, and any other URI whole.
std::string_view ShortName(std::string_view uri) {
  if (!uri.starts_with("file://")) return uri;
  uri = uri.substr(0, uri.rfind("?crc32c="));
  return uri.substr(uri.rfind('/') + 1);
}

}  // namespace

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
