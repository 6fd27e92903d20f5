#include "base/text.h"

#include <utf8_validity.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/terminal.h"

namespace spotter::internal {
namespace {

bool IsContinuation(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

std::string ShellQuote(const std::string& word) {
  const bool plain = !word.empty() && std::ranges::all_of(word, [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("_-+=/.,:@%", c);
  });
  if (plain) return word;
  if (Printable(word) == word)
    return absl::StrCat("'", absl::StrReplaceAll(word, {{"'", R"('\'')"}}), "'");
  // The word cannot be shown as it is. Inside $'...', a shell turns octal escapes back into bytes.
  return absl::StrCat("$'", absl::CEscape(word), "'");
}

}  // namespace

std::string ValidUtf8(std::string_view bytes) {
  std::string text;
  while (true) {
    const size_t valid = utf8_range::SpanStructurallyValid(bytes);
    text.append(bytes.substr(0, valid));
    if (valid == bytes.size()) return text;
    text.append("\uFFFD");
    bytes.remove_prefix(valid + 1);
  }
}

std::string Printable(std::string_view bytes) {
  const std::string text = ValidUtf8(bytes);
  std::string out;
  for (std::string_view rest = text; !rest.empty();) {
    const size_t control = rest.front() == '\t' ? 0 : ControlLength(rest);
    if (control == 0) {
      out += rest.front();
    } else if (control < 3) {
      // The last byte of such a character equals its code point.
      absl::StrAppendFormat(&out, "\\x%02x", static_cast<unsigned char>(rest[control - 1]));
    } else {
      absl::StrAppendFormat(&out, "\\u%04x",
                            (rest[0] & 0xf) << 12 | (rest[1] & 0x3f) << 6 | (rest[2] & 0x3f));
    }
    rest.remove_prefix(std::max<size_t>(control, 1));
  }
  return out;
}

std::string Abbreviate(std::string_view bytes, size_t limit) {
  std::string text = ValidUtf8(bytes);
  if (text.size() <= limit) return text;
  while (IsContinuation(text[limit])) --limit;
  return text.substr(0, limit) + "…";
}

std::string AbbreviateMiddle(std::string_view bytes, size_t limit) {
  std::string text = ValidUtf8(bytes);
  if (text.size() <= limit) return text;
  size_t tail = text.size() - limit / 3;
  while (IsContinuation(text[tail])) ++tail;
  return Abbreviate(text, limit - limit / 3) + text.substr(tail);
}

std::string ShellJoin(const std::vector<std::string>& words) {
  return absl::StrJoin(words, " ",
                       [](std::string* out, const std::string& word) { *out += ShellQuote(word); });
}

}  // namespace spotter::internal
