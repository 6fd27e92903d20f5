#include "python/native/options.h"

#include <algorithm>
#include <concepts>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "proto/extras.h"
#include "python/native/errors.h"
#include "python/native/events.h"
#include "supervisor/env/llvm10.h"
#include "supervisor/error/errors.h"

namespace spotter::python {
namespace {

// Each Read() leaves `place` alone if the option is absent or None.
class OptionReader {
 public:
  explicit OptionReader(nb::dict options) : options_(std::move(options)) {}

  void Read(const char* name, bool& place) {
    Parse(name, "True or False", [&](nb::handle value) { return nb::try_cast(value, place); });
  }

  template <std::integral Count>
  void Read(const char* name, Count& place, int least = 0) {
    Parse(name, absl::StrCat("a whole number from ", least), [&](nb::handle value) {
      return nb::try_cast(value, place) && std::cmp_greater_equal(place, least);
    });
  }

  void Read(const char* name, absl::Duration& place) {
    Parse(name, "a number of seconds", [&](nb::handle value) {
      double seconds = 0;
      if (!nb::try_cast(value, seconds)) return false;
      place = absl::Seconds(seconds);
      return seconds >= 0;
    });
  }

  void Read(const char* name, std::string& place) {
    Parse(name, "a string", [&](nb::handle value) {
      place = FromText(value);
      return true;
    });
  }

  void Read(const char* name, std::vector<std::string>& place) {
    Parse(name, "a list of strings", [&](nb::handle value) {
      if (nb::isinstance<nb::str>(value)) return false;
      for (const nb::handle item : value) place.push_back(FromText(item));
      return true;
    });
  }

  void Read(const char* name, VariableChanges& place) {
    Parse(name, "a dict of strings, in which None unsets", [&](nb::handle value) {
      if (!nb::hasattr(value, "items")) return false;
      for (const nb::handle item : value.attr("items")()) {
        const nb::object text = item[1];
        place[FromText(item[0])] = text.is_none() ? std::nullopt : std::optional(FromText(text));
      }
      return true;
    });
  }

  void Read(const char* name, EventMap& place) {
    Parse(name, "a dict of numbers, text, bytes and numeric arrays, or of lists and dicts of them",
          [&](nb::handle value) {
            if (!nb::hasattr(value, "items")) return false;
            place = ToEvents(value);
            return true;
          });
  }

  template <typename Enum>
  void Read(const char* name, Enum& place,
            std::initializer_list<std::pair<std::string_view, Enum>> choices) {
    const auto quote = [](std::string* out, const auto& choice) {
      absl::StrAppend(out, "'", choice.first, "'");
    };
    Parse(name, "one of " + absl::StrJoin(choices, ", ", quote), [&](nb::handle value) {
      const auto found =
          std::ranges::find(choices, FromText(value), &std::pair<std::string_view, Enum>::first);
      if (found != choices.end()) place = found->second;
      return found != choices.end();
    });
  }

  template <typename T, typename... Limits>
  void Read(const char* name, std::optional<T>& place, Limits... limits) {
    if (!options_.get(name, nb::none()).is_none()) Read(name, place.emplace(), limits...);
  }

 private:
  void Parse(const char* name, std::string_view wanted, absl::FunctionRef<bool(nb::handle)> parse) {
    const nb::object value = options_.get(name, nb::none());
    try {
      if (value.is_none() || parse(value)) return;
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_TypeError) && !error.matches(PyExc_ValueError)) throw;
    } catch (const nb::builtin_exception& error) {
      Raise(internal::UsageError(absl::StrCat(name, " takes ", wanted, ": ", error.what())));
    }
    Raise(internal::UsageError(
        absl::StrCat(name, " takes ", wanted, ", not ", FromText(nb::repr(value)))));
  }

  nb::dict options_;
};

void ReadTarget(OptionReader& options, tasks::Arguments& given) {
  options.Read("id", given.id);
  options.Read("command", given.command);
  options.Read("connect", given.address);
  if (!given.id.empty() + !given.command.empty() + !given.address.empty() != 1) {
    Raise(internal::UsageError("give exactly one of an id, command= and connect=",
                               "An id such as \"llvm-v0\" names a built-in environment."));
  }
  options.Read("log_files", given.log_files);
  options.Read("compiler", given.compiler);
  options.Read("maximize", given.maximize);
  options.Read("minimize", given.minimize);
  if (given.maximize && given.minimize)
    Raise(internal::UsageError("give maximize= or minimize=, and not both"));
  options.Read(
      "optimize_for", given.optimize_for,
      {{"size", tasks::Arguments::Goal::kSize}, {"speed", tasks::Arguments::Goal::kSpeed}});
  options.Read("start_timeout", given.start_timeout);
  options.Read("call_timeout", given.call_timeout);
  options.Read("variables", given.service.variables);
  Unwrap(given.Resolve());
  // The compatibility package sets this option for a user's build of CompilerGym's LLVM service.
  bool is_compiler_gym_llvm = false;
  options.Read("is_compiler_gym_llvm", is_compiler_gym_llvm);
  if (is_compiler_gym_llvm) internal::AddCompilerGymClientWork(given.spec);
  options.Read("directory", given.spec.program.directory);
  options.Read(
      "gpu_use", given.spec.program.gpu_use,
      {{"unknown", GpuUse::kUnknown}, {"on-demand", GpuUse::kOnDemand}, {"never", GpuUse::kNever}});
}

void ReadResources(OptionReader& options, Resources& wanted) {
  options.Read("gpus", wanted.gpus, 1);
  options.Read("gpu_memory", wanted.gpu_memory);
  options.Read("exclusive", wanted.exclusive_gpus);
  options.Read("cpus", wanted.cpus, 1);
  options.Read("pin", wanted.pin);
  options.Read("display", wanted.display);
  options.Read("memory_limit", wanted.memory_limit);
  options.Read(
      "when_full", wanted.when_full,
      {{"fall-back", WhenFull::kFallBack}, {"wait", WhenFull::kWait}, {"fail", WhenFull::kFail}});
}

void ReadService(OptionReader& options, ServiceOptions& service) {
  options.Read("device", service.device,
               {{"auto", Device::kAuto}, {"cpu", Device::kCpu}, {"cuda", Device::kCuda}});
  options.Read("transport", service.transport,
               {{"auto", Transport::kAuto}, {"grpc", Transport::kGrpc}});
  options.Read("stop_grace", service.stop_grace);
  options.Read("verbose", service.verbose);
  options.Read("crash_reports", service.crash_reports);
  options.Read("recovery", service.recovery.enabled);
  options.Read("max_restarts", service.recovery.restarts.max_restarts);
  options.Read("recycle_after", service.recovery.recycling.after_episodes);
  options.Read("recycle_above", service.recovery.recycling.above_memory);
  ReadResources(options, service.resources);
}

void ReadSearch(OptionReader& options, TuneOptions& tune) {
  using enum TuneOptions::Search;
  options.Read("time", tune.time);
  options.Read("steps", tune.steps, 1);
  options.Read("seed", tune.seed);
  options.Read("jobs", tune.jobs, 1);
  options.Read("output", tune.output);
  options.Read("search", tune.search, {{"auto", kAuto}, {"greedy", kGreedy}, {"random", kRandom}});
}

compiler_gym::SessionParameter ReadParameter(nb::handle pair) {
  compiler_gym::SessionParameter parameter;
  parameter.set_key(FromText(pair[0]));
  parameter.set_value(FromText(pair[1]));
  return parameter;
}

}  // namespace

tasks::Arguments ReadOptions(const nb::dict& options, bool is_search) {
  OptionReader reader(options);
  tasks::Arguments given{.is_search = is_search};
  ReadTarget(reader, given);
  ReadService(reader, given.service);
  ReadSearch(reader, given.tune);
  reader.Read("action_space", given.episodes.action_space);
  return given;
}

Benchmark ReadBenchmark(nb::handle benchmark) {
  Benchmark result;
  result.set_uri(FromText(benchmark.attr("uri").attr("encode")("utf-8", "replace")));
  if (const nb::object program = benchmark.attr("program"); !program.is_none())
    result.mutable_program()->set_contents(FromText(program));
  for (const nb::handle header : benchmark.attr("headers"))
    internal::AddHeader(result, FromText(header[0]), FromText(header[1]));
  // Only the compatibility package's benchmarks have this attribute, a serialised message.
  if (const nb::object config = nb::getattr(benchmark, "dynamic_config", nb::none());
      !config.is_none() && !result.mutable_dynamic_config()->ParseFromString(FromText(config)))
    Raise(internal::UsageError("the benchmark's dynamic_config is damaged"));
  return result;
}

nb::tuple BenchmarkFields(const Benchmark& benchmark) {
  nb::list headers;
  for (const auto& [path, text] : internal::HeadersOf(benchmark))
    headers.append(nb::make_tuple(ToText(path), ToBytes(text)));
  return nb::make_tuple(
      ToText(benchmark.uri()),
      benchmark.has_program() ? nb::object(ToBytes(benchmark.program().contents())) : nb::none(),
      nb::tuple(headers));
}

EpisodeOptions ReadEpisodeOptions(const nb::dict& choices) {
  OptionReader reader(choices);
  EpisodeOptions options;
  if (choices.contains("benchmark")) options.benchmark = ReadBenchmark(choices["benchmark"]);
  reader.Read("action_space", options.action_space);
  reader.Read("observation_space", options.observation_space);
  reader.Read("reward_space", options.reward_space);
  reader.Read("seed", options.seed);
  reader.Read("options", options.options);
  return options;
}

StepOptions ReadStepOptions(nb::handle timeout) {
  if (timeout.is_none()) return {};
  double seconds = 0;
  if (!nb::try_cast(timeout, seconds) || !(seconds > 0)) {
    Raise(internal::UsageError("timeout takes a number of seconds above 0, not " +
                               FromText(nb::repr(timeout))));
  }
  return {.timeout = absl::Seconds(seconds)};
}

Action ReadAction(nb::handle action) {
  if (nb::isinstance<nb::str>(action)) return FromText(action);
  if (nb::isinstance<Event>(action)) return nb::cast<const Event&>(action);
  if (nb::isinstance<nb::dict>(action)) return FromDict<Event>(action);
  // Accept what a list accepts as an index: numpy's integers, but no float.
  const nb::object number = nb::steal(PyNumber_Index(action.ptr()));
  if (int64_t index = 0; number.is_valid() && nb::try_cast(number, index)) return index;
  PyErr_Clear();
  Raise(internal::UsageError("there is no action " + FromText(nb::repr(action)),
                             "Give an index or a name. multistep() takes several."));
}

std::vector<Action> ReadActions(const nb::iterable& actions) {
  std::vector<Action> result;
  for (const nb::handle action : actions) result.push_back(ReadAction(action));
  return result;
}

EpisodeSnapshot ReadSnapshot(const nb::dict& fields) {
  OptionReader reader(fields);
  EpisodeSnapshot snapshot;
  if (fields.contains("benchmark"))
    snapshot.benchmark = std::make_shared<Benchmark>(ReadBenchmark(fields["benchmark"]));
  reader.Read("action_space", snapshot.action_space);
  reader.Read("observation_space", snapshot.observation_space);
  reader.Read("reward_space", snapshot.reward_space);
  reader.Read("in_episode", snapshot.in_episode);
  reader.Read("seed", snapshot.seed);
  reader.Read("options", snapshot.options);
  reader.Read("seed_generator", snapshot.seed_generator);
  reader.Read("default_reward", snapshot.default_reward);
  snapshot.parameters_at_reset = nb::cast<size_t>(fields.get("parameters_at_reset", nb::int_(0)));
  for (const nb::handle pair : fields.get("kept_parameters", nb::dict()).attr("items")())
    snapshot.kept_parameters.push_back(ReadParameter(pair));
  for (const nb::handle pair : fields.get("fingerprints", nb::dict()).attr("items")())
    snapshot.fingerprints[FromText(pair[0])] = nb::cast<uint64_t>(pair[1]);
  for (const nb::handle step : fields.get("steps", nb::list())) {
    if (nb::isinstance<nb::tuple>(step)) {
      snapshot.calls.emplace_back(ReadParameter(step));
      continue;
    }
    std::vector<EpisodeSnapshot::TakenAction> batch;
    for (const Action& action : ReadActions(nb::cast<nb::iterable>(step))) {
      const auto* name = std::get_if<std::string>(&action.value);
      batch.push_back({name ? Event() : std::get<Event>(action.value), name ? *name : ""});
    }
    snapshot.calls.emplace_back(std::move(batch));
  }
  return snapshot;
}

}  // namespace spotter::python
