#include "tasks/reduce/stock_episode.h"

#include <algorithm>
#include <filesystem>
#include <memory>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "proto/bundle.h"
#include "proto/compiler_flags.h"
#include "proto/stock_tools.h"
#include "supervisor/error/errors.h"
#include "supervisor/recovery/episode.h"

namespace spotter::tasks {
namespace {

using Entries = google::protobuf::RepeatedPtrField<CrashReport::Episode::Entry>;

absl::StatusOr<std::string> Ask(internal::Episode& episode, const std::string& key,
                                const std::string& value = "") {
  compiler_gym::SessionParameter parameter;
  parameter.set_key(key);
  parameter.set_value(value);
  return episode.SendParameter(parameter);
}

absl::StatusOr<Event> ObserveByName(internal::Episode& episode,
                                    const compiler_gym::GetSpacesReply& spaces,
                                    std::string_view name) {
  const auto& list = spaces.observation_space_list();
  const auto index = std::ranges::find(list, name, &ObservationSpace::name) - list.begin();
  ASSIGN_OR_RETURN(const internal::Episode::Stepped step,
                   episode.Step({}, {static_cast<int>(index)}));
  return step.reply.observation(0);
}

absl::Status AddPipelines(const Entries& entries, internal::Episode& episode, StockEpisode& stock) {
  for (const CrashReport::Episode::Entry& entry : entries) {
    const Event& action = entry.action();
    if (!entry.has_action() && entry.parameter().key() != "llvm.apply_baseline_optimizations")
      continue;
    ASSIGN_OR_RETURN(const std::string reply,
                     Ask(episode, internal::kPipelineParameter,
                         !entry.has_action()         ? entry.parameter().value()
                         : action.has_string_value() ? "=" + action.string_value()
                                                     : absl::StrCat(action.int64_value())));
    const std::vector<std::string> words = internal::DecodeWords(reply);
    stock.pipelines.push_back(words.front());
    stock.attribute_flags.emplace_back(words.begin() + 1, words.end());
  }
  return absl::OkStatus();
}

// GCC's actions only choose flags, so taking them compiles nothing.
absl::Status ChooseFlags(const Entries& entries, internal::Episode& episode) {
  for (const CrashReport::Episode::Entry& entry : entries) {
    RETURN_IF_ERROR(entry.has_action() ? episode.Step({entry.action()}, {}).status()
                                       : episode.SendParameter(entry.parameter()).status());
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<StockEpisode> TranslateEpisode(const CrashReport& report, const Replayer& replayer) {
  const CrashReport::Episode& recorded = report.episode();
  ASSIGN_OR_RETURN(const auto restarter, replayer.StartService());
  const std::shared_ptr<internal::RunningService> service = restarter->current().service;
  ASSIGN_OR_RETURN(const internal::ProgramBundle bundle, internal::Unpack(recorded.benchmark()));
  StockEpisode stock{.source = bundle.sources(0).contents(),
                     .version = service->version().compiler_version()};
  const std::string& path = bundle.sources(0).path();
  stock.source_name = std::filesystem::path(path).has_filename() ? path : "source.c";
  const compiler::Language language = compiler::LanguageOf(
      path.empty() ? recorded.benchmark().uri() : path, stock.source,
      compiler::CheckFlags(internal::FlagsOf(bundle)).value_or(compiler::CompilerFlags()));
  stock.directory = replayer.program().directory;
  stock.is_cpp = language == compiler::Language::kCpp;

  // If the source itself was what failed, an empty one gets the same command.
  const bool failed_on_source = report.error().method() == "StartSession";
  auto benchmark = std::make_shared<Benchmark>(recorded.benchmark());
  if (failed_on_source && !stock.source.empty()) {
    internal::ProgramBundle emptied = bundle;
    emptied.mutable_sources(0)->set_contents("\n");
    benchmark->mutable_program()->set_contents(bundle.from_dataset() ? Pack(emptied) : "\n");
  }
  internal::RecoveryLog none;
  internal::Episode episode(restarter, benchmark, recorded.action_space(),
                            internal::StartOf(recorded), none);
  RETURN_IF_ERROR(episode.Step({}, {}).status());
  if (!Ask(episode, internal::kCompilerParameter).ok()) {
    return internal::UsageError(
        absl::StrCat("the report is of ", service->name(), ", which runs no stock LLVM or GCC"),
        "`spotter replay --minimize` shortens the episode of any service.");
  }

  const absl::StatusOr<std::string> opt = Ask(episode, internal::kOptParameter);
  for (const CrashReport::Episode::Entry& entry : recorded.entries()) {
    if (entry.parameter().key() == "optimize_for")
      RETURN_IF_ERROR(episode.SendParameter(entry.parameter()).status());
  }
  if (opt.ok() && (!failed_on_source || language == compiler::Language::kIr)) {
    stock.opt = internal::DecodeWords(*opt).front();
    RETURN_IF_ERROR(AddPipelines(recorded.entries(), episode, stock));
    ASSIGN_OR_RETURN(const Event bitcode, ObserveByName(episode, service->spaces(), "Bitcode"));
    stock.bitcode = failed_on_source ? stock.source : bitcode.byte_tensor().value();
    for (const int index : recorded.observations()) {
      if (index >= 0 && index < service->spaces().observation_space_list_size())
        stock.observations.push_back(service->spaces().observation_space_list(index).name());
    }
  } else if (bundle.sources_size() > 1) {
    return internal::UsageError(
        "the compiler failed on a program of several files, and reduce takes one",
        "Give the file that it failed on as the benchmark, and reduce that report.");
  } else {
    RETURN_IF_ERROR(ChooseFlags(recorded.entries(), episode));
    if (stock.source.empty()) {
      ASSIGN_OR_RETURN(const Event source, ObserveByName(episode, service->spaces(), "source"));
      stock.source = source.string_value();
    }
  }
  ASSIGN_OR_RETURN(const std::string command, Ask(episode, internal::kCompilerParameter));
  stock.compiler = internal::DecodeWords(command);
  return stock;
}

}  // namespace spotter::tasks
