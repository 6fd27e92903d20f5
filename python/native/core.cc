// gym_spotter._core: the library, and the commands that Python offers as functions.

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/version.h"
#include "proto/source_uri.h"
#include "proto/validate.h"
#include "python/native/environment.h"
#include "python/native/errors.h"
#include "python/native/options.h"
#include "python/native/pool.h"
#include "supervisor/env/registry.h"
#include "supervisor/error/errors.h"
#include "supervisor/model/benchmark.h"
#include "tasks/arguments.h"
#include "tools/spotter/commands/commands.h"

namespace spotter::python {
namespace {

std::vector<std::string> ReadWords(const nb::iterable& words) {
  std::vector<std::string> result;
  for (const nb::handle word : words) result.push_back(FromText(word));
  return result;
}

nb::tuple Doctor() {
  Caller caller(Unwrap(Cancellation::Create()));
  const cli::Output output = Unwrap(caller.Run(
      [&] { return cli::Doctor({.service = {.cancellation = caller.cancellation()}}); }));
  return nb::make_tuple(ToText(cli::Dump(output.json)), ToText(output.text));
}

// An interrupt ends the search, and is returned beside what that has found.
nb::tuple Tune(const nb::dict& options, nb::handle benchmark, const nb::callable& on_progress) {
  cli::Flags flags = ReadOptions(options);
  if (!benchmark.is_none()) {
    flags.loaded_benchmark = ReadBenchmark(benchmark);
    const internal::SourceUri source = internal::ParseSourceUri(flags.loaded_benchmark->uri());
    flags.benchmark = source.path.empty() ? flags.loaded_benchmark->uri() : source.path;
    flags.compiler_flags = source.flags;
  }
  flags.service.cancellation = Unwrap(Cancellation::Create());
  Caller caller(flags.service.cancellation);
  flags.interrupted = [&] { return caller.interrupted(); };
  std::mutex mutex;
  std::optional<cli::Progress> latest;
  flags.on_progress = [&](const cli::Progress& progress) {
    const std::scoped_lock lock(mutex);
    latest = progress;
  };
  const auto report = [&] {
    std::unique_lock lock(mutex);
    const std::optional<cli::Progress> news = std::exchange(latest, std::nullopt);
    lock.unlock();
    if (news) on_progress(news->done, news->steps, news->baseline, news->best);
    FlushLog();
  };

  absl::StatusOr<cli::Output> output;
  std::optional<nb::python_error> raised =
      caller.RunInterruptibly([&] { output = cli::Tune(flags); }, report);
  if (raised && !output.ok()) throw std::move(*raised);
  Unwrap(output.status());
  nb::object failure = nb::none();
  if (!output->late_error.ok()) failure = ToException(output->late_error);
  if (raised) failure = nb::borrow(raised->value());
  return nb::make_tuple(ToText(cli::Dump(output->json)), ToText(output->text), failure);
}

void BindBenchmarks(nb::module_& module) {
  module.def("looks_like_uri", [](nb::handle text) { return cli::LooksLikeUri(FromText(text)); });
  module.def("read_benchmark", [](nb::handle path, const nb::iterable& flags) {
    const std::string file = FromText(path);
    const std::vector<std::string> words = ReadWords(flags);
    return BenchmarkFields(Unwrap(Caller().Run([&] { return BenchmarkFromSource(file, words); })));
  });
  module.def("read_benchmarks", [](nb::handle path, const nb::iterable& flags) {
    const std::string directory = FromText(path);
    const std::vector<std::string> words = ReadWords(flags);
    nb::list all;
    for (const Benchmark& benchmark :
         Unwrap(Caller().Run([&] { return BenchmarksInDirectory(directory, words); }))) {
      all.append(BenchmarkFields(benchmark));
    }
    return all;
  });
  module.def("parse_source_uri", [](nb::handle uri) {
    const internal::SourceUri source = internal::ParseSourceUri(FromText(uri));
    nb::list flags;
    for (const std::string& flag : source.flags) flags.append(ToText(flag));
    return nb::make_tuple(ToText(source.path), flags);
  });
}

void BindCore(nb::module_& module) {
  // A daemon thread may rightly hold an environment at exit.
  nb::set_leak_warnings(false);
  QueueLog();
  module.attr("version") = kVersion;
  EnvironmentHandle::Bind(module);
  BindPool(module);
  BindBenchmarks(module);
  module.def("doctor", Doctor);
  module.def("tune", Tune, nb::arg(), nb::arg().none(), nb::arg());
  module.def("event_value", [](const nb::dict& fields) {
    Event event = FromDict<Event>(fields);
    // It may come from a file, and an array must not reach past its memory.
    if (const std::string fault = internal::FindMalformedTensor(event); !fault.empty())
      Raise(internal::UsageError("the action is " + fault));
    return ToValue(std::move(event));
  });
  module.def("built_in_ids", [] {
    nb::list ids;
    for (const EnvironmentSpec& spec : ListEnvironments()) ids.append(ToText(spec.id));
    return ids;
  });
  module.def("new_error", [](nb::handle cause_name, nb::handle summary, nb::handle hint) {
    ServiceError::Cause cause = ServiceError::NO_CAUSE;
    if (!ServiceError::Cause_Parse(FromText(cause_name), &cause)) throw nb::value_error();
    return ToException(internal::ToStatus(
        internal::NewError(ServiceError::CALL, cause, FromText(summary), FromText(hint))));
  });
}

}  // namespace
}  // namespace spotter::python

NB_MODULE(_core, module) { spotter::python::BindCore(module); }
