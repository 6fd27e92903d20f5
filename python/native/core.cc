// gym_spotter._core: the library, and the jobs that Python offers as functions.

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/version.h"
#include "proto/source_uri.h"
#include "proto/validate.h"
#include "python/native/datasets.h"
#include "python/native/environment.h"
#include "python/native/errors.h"
#include "python/native/events.h"
#include "python/native/options.h"
#include "python/native/pool.h"
#include "supervisor/env/built_ins.h"
#include "supervisor/env/discovery.h"
#include "supervisor/env/lookup.h"
#include "supervisor/error/errors.h"
#include "supervisor/model/benchmark.h"
#include "supervisor/model/file_uri.h"
#include "tasks/doctor/test_gpu.h"
#include "tasks/headers.h"
#include "tasks/output_file.h"
#include "tasks/summary/summary.h"

namespace spotter::python {
namespace {

nb::tuple SummaryFields(const tasks::Summary& summary) {
  nb::list rows;
  for (const auto& [label, value] : summary.rows)
    rows.append(nb::make_tuple(ToText(label), ToText(value)));
  return nb::make_tuple(ToText(tasks::Dump(summary.json)), ToText(summary.text), nb::tuple(rows));
}

nb::tuple RunDoctor() {
  Caller caller(Unwrap(Cancellation::Create()));
  return SummaryFields(tasks::Summarize(
      Unwrap(caller.Run([&] { return Doctor({.cancellation = caller.cancellation()}); }))));
}

nb::tuple RunGpuTest() {
  Caller caller(Unwrap(Cancellation::Create()));
  const CheckResult result =
      Unwrap(caller.Run([&] { return tasks::TestGpu({.cancellation = caller.cancellation()}); }));
  return SummaryFields(tasks::Summarize(result));
}

// An interrupt ends the search, and is returned beside the best result so far.
nb::tuple RunTune(const nb::dict& options, nb::handle benchmark, const nb::callable& on_progress) {
  tasks::Arguments given = ReadOptions(options, /*is_search=*/true);
  if (!benchmark.is_none()) {
    const std::string uri = given.episodes.benchmark.emplace(ReadBenchmark(benchmark)).uri();
    const internal::SourceUri source = internal::ParseSourceUri(uri);
    given.benchmark = source.path.empty() ? uri : source.path;
    given.compiler_flags = source.flags;
    given.other_sources = source.other_sources;
    given.args = source.args;
    given.input_files = source.inputs;
    // Python was given the bytes, so the printed command can only show where their file goes.
    if (source.has_standard_input) given.stdin_file = "YOUR_STDIN_FILE";
  }
  given.service.cancellation = Unwrap(Cancellation::Create());
  std::mutex mutex;
  std::optional<TuneProgress> latest;
  given.tune.on_progress = [&](const TuneProgress& progress) {
    const std::scoped_lock lock(mutex);
    if (progress.stage.empty()) latest = progress;
  };
  const auto report = [&] {
    std::unique_lock lock(mutex);
    const std::optional<TuneProgress> news = std::exchange(latest, std::nullopt);
    lock.unlock();
    if (news) on_progress(news->done, news->steps, news->baseline, news->best);
    FlushLog();
  };

  absl::StatusOr<TuneResult> result;
  std::optional<nb::python_error> raised =
      Caller(given.service.cancellation)
          .RunInterruptibly(
              [&] { result = Tune(given.spec, given.tune, given.service, given.episodes); },
              report);
  if (raised && !result.ok()) throw std::move(*raised);
  Unwrap(result.status());
  nb::object failure = nb::none();
  if (!result->error.ok()) failure = ToException(result->error);
  if (raised) failure = TakeException(*raised);
  return nb::make_tuple(SummaryFields(tasks::Summarize(*result, given, "spotter")), failure);
}

// An interrupt ends the reduction, and is raised once the best result so far has been written.
nb::tuple RunReduce(nb::handle report, nb::handle output, double seconds, bool trust,
                    const nb::callable& on_progress) {
  const std::string name = FromText(report);
  std::mutex mutex;
  std::string latest;
  const ReduceOptions options{FromText(output), absl::Seconds(seconds), trust,
                              Unwrap(Cancellation::Create()), [&](std::string_view line) {
                                const std::scoped_lock lock(mutex);
                                latest = line;
                              }};
  const auto show = [&] {
    std::unique_lock lock(mutex);
    const std::string news = std::exchange(latest, "");
    lock.unlock();
    if (!news.empty()) on_progress(ToText(news));
    FlushLog();
  };
  absl::StatusOr<ReduceResult> result;
  std::optional<nb::python_error> raised =
      Caller(options.cancellation)
          .RunInterruptibly([&] { result = ReduceCrash(name, options); }, show);
  if (raised) throw std::move(*raised);
  return SummaryFields(tasks::Summarize(Unwrap(std::move(result))));
}

void BindBenchmarks(nb::module_& module) {
  module.def("looks_like_uri", [](nb::handle text) { return tasks::LooksLikeUri(FromText(text)); });
  module.def("read_benchmark", [](const nb::iterable& paths, const nb::iterable& flags,
                                  const nb::iterable& args, const nb::bytes& standard_input,
                                  const nb::iterable& files) {
    const std::vector<std::string> sources = ReadWords(paths);
    const std::vector<std::string> words = ReadWords(flags);
    const RunInputs inputs{ReadWords(args), FromText(standard_input), ReadWords(files)};
    return BenchmarkFields(
        Unwrap(Caller().Run([&] { return BenchmarkFromSources(sources, words, inputs); })));
  });
  module.def("read_uri", [](nb::handle uri) {
    const Benchmark named = BenchmarkFromUri(FromText(uri));
    return BenchmarkFields(Unwrap(Caller().Run([&] { return internal::ReadFileUri(named); })));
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
  module.def("path_of",
             [](nb::handle uri) { return ToText(internal::ParseSourceUri(FromText(uri)).path); });
  module.def("with_headers", [](nb::handle given) {
    const Benchmark benchmark = ReadBenchmark(given);
    return BenchmarkFields(Unwrap(Caller().Run([&] { return tasks::WithHeaders(benchmark); })));
  });
  module.def(
      "check_output",
      [](nb::handle path, nb::handle benchmark) {
        Unwrap(tasks::CheckOutput(FromText(path),
                                  benchmark.is_none() ? Benchmark() : ReadBenchmark(benchmark)));
      },
      nb::arg(), nb::arg().none());
}

void BindRegistry(nb::module_& module) {
  module.def("use_python", [](nb::handle executable, const nb::iterable& path) {
    internal::UsePython({FromText(executable), ReadWords(path)});
  });
  module.def("environments", [] {
    const internal::EnvironmentListing listing = internal::ListRegistry();
    nb::dict deterministic;
    for (const internal::EnvironmentListing::Fault& fault : listing.faults) {
      if (!fault.id.empty()) deterministic[ToText(fault.id)] = false;
    }
    for (const EnvironmentSpec& spec : listing.specs)
      deterministic[ToText(spec.id)] = spec.deterministic;
    return deterministic;
  });
  module.def("is_built_in",
             [](nb::handle id) { return internal::FindBuiltIn(FromText(id)) != nullptr; });
  module.def("is_deterministic", [](nb::handle id, const nb::iterable& other_ids) {
    return Unwrap(internal::LookUpEnvironment(FromText(id), {.other_ids = ReadWords(other_ids)}))
        .deterministic;
  });
}

void BindCore(nb::module_& module) {
  // A daemon thread may rightly hold an environment at exit.
  nb::set_leak_warnings(false);
  internal::UsePythonSpelling();
  QueueLog();
  module.attr("version") = kVersion;
  EnvironmentHandle::Bind(module);
  BindPool(module);
  BindBenchmarks(module);
  BindDatasets(module);
  BindRegistry(module);
  module.def("doctor", RunDoctor);
  module.def("test_gpu", RunGpuTest);
  module.def("tune", RunTune, nb::arg(), nb::arg().none(), nb::arg());
  module.def("reduce", RunReduce);
  module.def("event_value", [](const nb::dict& fields) {
    Event event = FromDict<Event>(fields);
    // It may come from a file, and an array must not reach past its memory.
    if (const std::string fault = internal::FindMalformedTensor(event); !fault.empty())
      Raise(internal::UsageError("the action is " + fault));
    return ToValue(std::move(event));
  });
  module.def("is_failure", [](nb::handle verdict) {
    return Verdict::ResultOf(FromText(verdict)) == Verdict::kFail;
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
