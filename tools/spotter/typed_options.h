// Options whose values are checked as they are parsed. An error says what would have passed.

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <CLI/CLI.hpp>
#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"

namespace spotter::cli {

// Adds an option whose text `parse` checks and stores. `expected` says what would pass.
inline void AddParsed(CLI::App& app, const std::string& name, const std::string& placeholder,
                      const std::string& help, const std::string& expected,
                      const std::function<bool(const std::string&)>& parse) {
  const auto store = [=](const std::string& text) {
    if (!parse(text))
      throw CLI::ValidationError(absl::StrCat(name, " takes ", expected, ", not \"", text, "\""));
  };
  app.add_option_function<std::string>(name, store, help)->type_name(placeholder);
}

template <typename Value, size_t kCount>
void AddChoice(CLI::App& app, const std::string& name, Value& value,
               const std::pair<const char*, Value> (&choices)[kCount], const std::string& help) {
  const std::string names = absl::StrJoin(
      choices, "|", [](std::string* out, const auto& choice) { *out += choice.first; });
  AddParsed(app, name, names, help, "one of " + names, [&](const std::string& text) {
    for (const auto& choice : choices) {
      if (text != choice.first) continue;
      value = choice.second;
      return true;
    }
    return false;
  });
}

template <typename Value>
void AddDuration(CLI::App& app, const std::string& name, Value& value, const std::string& help) {
  AddParsed(app, name, "TIME", help, "a time above zero, such as 500ms, 30s, 5m or 1h",
            [&](const std::string& text) {
              absl::Duration duration;
              // A bare number is seconds.
              const bool parsed = absl::ParseDuration(text, &duration) ||
                                  absl::ParseDuration(text + "s", &duration);
              value = duration;
              return parsed && duration > absl::ZeroDuration();
            });
}

// `value` is an Integer, or an optional one.
template <typename Integer, typename Value>
void AddCount(CLI::App& app, const std::string& name, Value& value, Integer least,
              const std::string& help) {
  AddParsed(app, name, "N", help, absl::StrCat("a whole number from ", least),
            [&value, least](const std::string& text) {
              Integer count = 0;
              if (!absl::SimpleAtoi(text, &count)) return false;
              value = count;
              return count >= least;
            });
}

// Splits at spaces, and reads quotes and backslashes, as a shell does. It expands nothing. Returns
// nullopt if a quote is left open.
inline std::optional<std::vector<std::string>> SplitWords(std::string_view line) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    const bool space = quote == 0 && absl::ascii_isspace(line[i]);
    if (!std::exchange(in_word, !space) && !space) words.emplace_back();
    if (space) continue;
    const bool escapes =
        line[i] == '\\' && i + 1 < line.size() &&
        (quote == 0 || (quote == '"' && absl::StrContains(R"("\$`)", line[i + 1])));
    if (quote == 0 ? line[i] == '"' || line[i] == '\'' : line[i] == quote) {
      quote = quote == 0 ? line[i] : '\0';
    } else {
      words.back() += line[escapes ? ++i : i];
    }
  }
  return quote == 0 ? std::optional(words) : std::nullopt;
}

// Adds an option whose text is split into words, which are appended to `words`.
inline void AddWords(CLI::App& app, const std::string& name, const std::string& placeholder,
                     std::vector<std::string>& words, const std::string& help) {
  const auto store = [name, &words](const std::vector<std::string>& lines) {
    for (const std::string& line : lines) {
      const std::optional<std::vector<std::string>> more = SplitWords(line);
      if (!more)
        throw CLI::ValidationError(absl::StrCat(name, " has a quote that is not closed: ", line));
      words.insert(words.end(), more->begin(), more->end());
    }
  };
  app.add_option_function<std::vector<std::string>>(name, store, help)
      ->type_name(placeholder)
      ->allow_extra_args(false);
}

// GB means the same as GiB, as it does on the box of a GPU.
inline void AddBytes(CLI::App& app, const std::string& name, uint64_t& bytes,
                     const std::string& help) {
  AddParsed(
      app, name, "SIZE", help, "a size with its unit, such as 512MiB or 1.5GiB",
      [&](const std::string& text) {
        double number = 0;
        char unit = 0;
        if (!RE2::FullMatch(text, R"((?i)(\d{1,6}(?:\.\d+)?) ?([kmgt])(?:i?b)?)", &number, &unit))
          return false;
        const size_t power = std::string_view("kmgt").find(absl::ascii_tolower(unit)) + 1;
        bytes = static_cast<uint64_t>(number * static_cast<double>(uint64_t{1} << 10 * power));
        return true;
      });
}

}  // namespace spotter::cli
