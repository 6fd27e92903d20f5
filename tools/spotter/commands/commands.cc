#include "tools/spotter/commands/commands.h"

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "supervisor/error/text.h"

namespace spotter::cli {

void Output::AddRow(std::string_view label, std::string_view value) {
  for (const std::string_view line : absl::StrSplit(absl::StripSuffix(value, "\n"), '\n')) {
    absl::StrAppendFormat(&text, "%-13s %s\n", internal::Printable(label),
                          internal::Printable(line));
    label = "";
  }
}

}  // namespace spotter::cli
