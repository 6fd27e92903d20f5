#include "c_api/options.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "supervisor/error/errors.h"

namespace spotter::c_api {
namespace {

struct Option {
  std::string_view name;
  // Describes the valid values, for an error.
  std::string_view takes;
  // Stores a value, or returns false if the value is not valid.
  std::function<bool(std::string_view)> store;
};

Option TextOption(std::string_view name, std::optional<std::string>& place) {
  return {name, "text", [&place](std::string_view value) {
            place = value;
            return true;
          }};
}

Option SecondsOption(std::string_view name, std::optional<absl::Duration>& place) {
  return {name, "a number of seconds", [&place](std::string_view value) {
            double seconds = 0;
            if (!absl::SimpleAtod(value, &seconds) || !(seconds >= 0)) return false;
            place = absl::Seconds(seconds);
            return true;
          }};
}

template <typename Place>
Option CountOption(std::string_view name, Place& place) {
  return {name, "a whole number from 0", [&place](std::string_view value) {
            uint64_t count = 0;
            if (!absl::SimpleAtoi(value, &count)) return false;
            place = count;
            return true;
          }};
}

Option DeviceOption(Device& place) {
  return {"device", "auto, cpu or cuda", [&place](std::string_view value) {
            place = value == "cpu" ? Device::kCpu : value == "cuda" ? Device::kCuda : Device::kAuto;
            return place != Device::kAuto || value == "auto";
          }};
}

// Reads the options of an episode into `given`, and also accepts those in `known`.
absl::Status ReadOptions(const char* const* options, tasks::Arguments& given,
                         std::vector<Option> known) {
  known.insert(known.begin(), {TextOption("benchmark", given.benchmark),
                               TextOption("action_space", given.episodes.action_space),
                               TextOption("observation_space", given.episodes.observation_space),
                               TextOption("reward_space", given.episodes.reward_space)});
  for (; options && *options; ++options) {
    const std::string_view text = *options;
    const size_t equals = text.find('=');
    if (equals == text.npos)
      return internal::UsageError(absl::StrCat("the option \"", text, "\" is not name=value"));
    const std::string_view name = text.substr(0, equals);
    const std::string_view value = text.substr(equals + 1);
    const auto option = std::ranges::find(known, name, &Option::name);
    if (option == known.end()) {
      std::vector<std::string> names;
      names.reserve(known.size());
      for (const Option& each : known) names.emplace_back(each.name);
      return internal::UnknownChoice("option", name, names);
    }
    if (!option->store(value)) {
      return internal::UsageError(
          absl::StrCat(name, " takes ", option->takes, ", not \"", value, "\""));
    }
  }
  if (given.minimize && given.maximize)
    return internal::UsageError("give minimize or maximize, and not both");
  return given.Resolve();
}

}  // namespace

absl::Status ReadMakeOptions(const char* const* options, tasks::Arguments& given) {
  return ReadOptions(
      options, given,
      {TextOption("minimize", given.minimize), TextOption("maximize", given.maximize),
       DeviceOption(given.service.device), SecondsOption("start_timeout", given.start_timeout),
       SecondsOption("call_timeout", given.call_timeout),
       CountOption("memory_limit", given.service.resources.memory_limit)});
}

absl::StatusOr<EpisodeOptions> ReadResetOptions(const char* const* options) {
  tasks::Arguments given;
  RETURN_IF_ERROR(ReadOptions(options, given, {CountOption("seed", given.episodes.seed)}));
  return std::move(given.episodes);
}

}  // namespace spotter::c_api
