// The URI of a user's own program: file://PATH?crc32c=NUMBER, and then &flag=FLAG for each of its
// compiler flags. A URI must be UTF-8, so any other path is repeated as &path=HEX. A bundle's URI
// also has &source=PATH for each further file, &arg=WORD, &input=PATH and &stdin=SIZE. Pure.

#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace spotter::internal {

struct SourceUri {
  // The path is empty unless the URI names a file.
  std::string path;
  std::vector<std::string> flags;
  std::vector<std::string> other_sources;
  std::vector<std::string> args;
  std::vector<std::string> inputs;
  bool has_standard_input = false;
};

inline void AppendToUri(std::string_view key, std::string_view value, std::string& uri) {
  absl::StrAppend(&uri, "&", key, "=",
                  absl::StrReplaceAll(value, {{"%", "%25"}, {"&", "%26"}, {"?", "%3F"}}));
}

inline SourceUri ParseSourceUri(std::string_view uri) {
  if (!absl::ConsumePrefix(&uri, "file://")) return {};
  const size_t query = uri.rfind("?crc32c=");
  SourceUri parsed{std::string(uri.substr(0, query))};
  if (query == uri.npos) return parsed;
  for (std::string_view part : absl::StrSplit(uri.substr(query), '&')) {
    if (std::string path;
        absl::ConsumePrefix(&part, "path=") && absl::HexStringToBytes(part, &path))
      parsed.path = path;
    parsed.has_standard_input |= part.starts_with("stdin=");
    for (const auto& [key, list] : {std::pair("flag=", &parsed.flags),
                                    {"source=", &parsed.other_sources},
                                    {"arg=", &parsed.args},
                                    {"input=", &parsed.inputs}}) {
      if (std::string_view value = part; absl::ConsumePrefix(&value, key))
        list->push_back(absl::StrReplaceAll(value, {{"%25", "%"}, {"%26", "&"}, {"%3F", "?"}}));
    }
  }
  return parsed;
}

}  // namespace spotter::internal
