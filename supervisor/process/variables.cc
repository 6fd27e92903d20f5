#include "supervisor/process/variables.h"

#include <unistd.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "supervisor/error/errors.h"

namespace spotter::internal {

absl::StatusOr<Variables> ChildVariables(const VariableChanges& changes) {
  Variables variables;
  for (char** entry = environ; entry && *entry; ++entry) {
    const std::string_view text = *entry;
    if (const size_t equals = text.find('='); equals != text.npos) {
      variables.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  for (const auto& [name, value] : changes) {
    if (name.empty() || absl::StrContains(name, '=') ||
        absl::StrContains(name + value.value_or(""), '\0')) {
      return UsageError(absl::StrCat("\"", name, "\" cannot be passed as an environment variable"),
                        "A name is not empty and has no '='. Neither it nor the value has a NUL.");
    }
    if (value) {
      variables[name] = *value;
    } else {
      variables.erase(name);
    }
  }
  return variables;
}

std::string ValueOf(const Variables& variables, const std::string& name) {
  const auto found = variables.find(name);
  return found == variables.end() ? "" : found->second;
}

void PrependToList(Variables& variables, const std::string& name, const std::string& entry) {
  std::string& list = variables[name];
  // An empty entry would mean the current directory.
  list = list.empty() ? entry : absl::StrCat(entry, ":", list);
}

}  // namespace spotter::internal
