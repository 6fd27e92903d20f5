// The URI of a user's own file: file://PATH?crc32c=NUMBER, and then &flag=FLAG for each of its
// compiler flags. A URI must be UTF-8, so any other path is repeated as &path=HEX. Pure.

#pragma once

#include <string>
#include <string_view>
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
};

inline void AppendFlag(std::string_view flag, std::string& uri) {
  absl::StrAppend(&uri,
                  "&flag=", absl::StrReplaceAll(flag, {{"%", "%25"}, {"&", "%26"}, {"?", "%3F"}}));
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
    if (absl::ConsumePrefix(&part, "flag="))
      parsed.flags.push_back(absl::StrReplaceAll(part, {{"%25", "%"}, {"%26", "&"}, {"%3F", "?"}}));
  }
  return parsed;
}

}  // namespace spotter::internal
