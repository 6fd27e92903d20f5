#include "tasks/summary/summary.h"

#include <algorithm>

#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "supervisor/env/registry.h"
#include "supervisor/error/errors.h"

namespace spotter::tasks {
namespace {

constexpr int kFewCandidates = 20;

// Returns text such as ", 1.2x better", or "" unless both values are positive.
std::string DescribeGain(double baseline, double best) {
  const auto [low, high] = std::minmax(baseline, best);
  return low > 0 ? absl::StrFormat(", %.*gx better", high < 2 * low ? 4 : 3, high / low) : "";
}

// Returns a `spotter run` on the same target and device. Flags with empty values are left out.
std::string RunCommand(const std::string& spotter, const Arguments& given,
                       const std::string& benchmark,
                       const std::vector<std::pair<const char*, std::string>>& more) {
  std::vector<std::string> words = {"run"};
  const auto add = [&](const char* flag, const std::string& value) {
    if (!value.empty()) words.insert(words.end(), {flag, value});
  };
  if (!given.id.empty()) words.push_back(given.id);
  add("--connect", given.address);
  if (given.service.device != Device::kAuto)
    add("--device", given.service.device == Device::kCpu ? "cpu" : "cuda");
  const Resources& wanted = given.service.resources;
  add("--gpus", wanted.gpus > 1 ? absl::StrCat(wanted.gpus) : "");
  add("--cpus", wanted.cpus > 0 ? absl::StrCat(wanted.cpus) : "");
  if (wanted.display) words.emplace_back("--display");
  add("--benchmark", benchmark);
  if (!given.compiler_flags.empty())
    words.push_back("--cflags=" + internal::ShellJoin(given.compiler_flags));
  for (const std::string& source : given.other_sources) add("--source", source);
  if (!given.args.empty()) words.push_back("--args=" + internal::ShellJoin(given.args));
  add("--stdin", given.stdin_file.value_or(""));
  for (const std::string& input : given.input_files) add("--input", input);
  add("--optimize-for", given.optimize_for == Arguments::Goal::kSpeed ? "speed" : "");
  add("--compiler", given.compiler.value_or(""));
  add("--maximize", given.maximize.value_or(""));
  add("--minimize", given.minimize.value_or(""));
  for (const auto& [flag, value] : more) add(flag, value);
  if (!given.command.empty()) words.emplace_back("--");
  words.insert(words.end(), given.command.begin(), given.command.end());
  return absl::StrCat(spotter, " ", internal::ShellJoin(words));
}

void AddSearch(const TuneResult& result, const std::string& state_observation, bool is_timed,
               Summary& output) {
  output.AddRow("device", DescribePlacement(result.placement));
  output.AddRow("benchmark", result.benchmark);
  output.AddRow(
      "searched",
      absl::StrCat(result.steps, " candidates, ",
                   result.jobs > 1 ? absl::StrCat(result.jobs, " at once, ") : "", "seed ",
                   result.seed, result.interrupted ? ", until interrupted" : ""));
  if (!result.first_failure.empty()) {
    output.AddRow("failures", absl::StrCat(result.crashes, " crashed or hung, ", result.refusals,
                                           " refused. The first:\n", result.first_failure));
  }
  if (result.recoveries > 0) output.AddRow("recoveries", absl::StrCat(result.recoveries));
  if (!result.state.empty()) output.AddRow(state_observation, result.state);
  const std::string& rival = result.baseline_name;
  const std::string noise =
      result.noise ? absl::StrFormat("the noise is %.1f%%", 100 * *result.noise) : "";
  if (result.noise) output.json["noise"] = *result.noise;
  if (result.improved) {
    const bool is_size = result.inspection && !is_timed;
    const std::string certainty =
        result.confirmed ? absl::StrCat(" (measured again", noise.empty() ? "" : "; ", noise, ")")
        : is_size        ? ""
                         : " (not measured again: may be noise)";
    output.AddRow(result.metric,
                  absl::StrCat(result.baseline, rival.empty() ? "" : " with " + rival, " -> ",
                               result.best, DescribeGain(result.baseline, result.best), certainty));
    return;
  }
  output.AddRow(result.metric, absl::StrCat(result.best, ": nothing reliably beat ",
                                            rival.empty() ? "the baseline" : rival,
                                            noise.empty() ? "" : " (" + noise + ")"));
  if (result.inspection && !result.interrupted && result.steps < kFewCandidates)
    output.AddRow("", "So few candidates show little. Give the search more time.");
}

void AddInspection(const Inspection& inspection, bool improved, bool is_timed, Summary& output) {
  if (inspection.baseline_code_size && inspection.code_size) {
    const int64_t before = *inspection.baseline_code_size;
    const int64_t after = *inspection.code_size;
    output.json["code_size"] = {{"baseline", before}, {"best", after}};
    output.AddRow(".text", absl::StrCat(before, " -> ", after, " bytes",
                                        after > before && !is_timed
                                            ? ". To tune for this, use " +
                                                  internal::OptionName("minimize", "code_size")
                                            : ""));
  }
  output.json["validation"] = inspection.validation;
  output.json["command"] = inspection.command;
  output.AddRow("validation", inspection.validation);
  if (improved && inspection.verdict == Verdict::kSkip)
    output.AddRow("", "So this result is NOT validated. Test it before you use it.");
  if (inspection.rejections > 0) {
    output.json["rejections"] = inspection.rejections;
    output.json["rejected_command"] = inspection.rejected_command;
    output.AddRow(
        "rejected",
        absl::StrCat(
            inspection.rejections,
            " that scored better, but failed validation or lost external calls. The first:\n",
            inspection.rejected_command));
  }
}

void AddCuda(const CudaReport& cuda, Summary& output) {
  const std::string state = absl::StrReplaceAll(
      absl::AsciiStrToLower(CudaReport::State_Name(cuda.state())), {{"_", " "}});
  output.AddRow("CUDA",
                cuda.state() == CudaReport::READY
                    ? absl::StrCat(state, ": ", cuda.library(), " supports CUDA ", cuda.version())
                    : state + ": children run on the CPU, unless they ask for CUDA");
  for (const CudaReport::Gpu& gpu : cuda.devices()) {
    std::string text = absl::StrCat(gpu.name(), ", ");
    if (gpu.has_free_memory_mib())
      absl::StrAppend(&text, std::min(gpu.free_memory_mib(), gpu.memory_mib()), " MiB free of ");
    absl::StrAppend(&text, gpu.memory_mib(), " MiB",
                    gpu.mode() == CudaReport::Gpu::EXCLUSIVE ? ", one process at a time" : "",
                    gpu.mps() ? ", shared through MPS" : "", " (", gpu.uuid(), ")");
    // A short selector is an index. A long one is the UUID, which the text has already.
    output.AddRow(gpu.selector().size() < 4 ? "  GPU " + gpu.selector() : "  GPU", text);
  }
}

}  // namespace

void Summary::AddRow(std::string_view label, std::string_view value) {
  rows.emplace_back(absl::StripAsciiWhitespace(label), value);
  for (const std::string_view line : absl::StrSplit(absl::StripSuffix(value, "\n"), '\n')) {
    absl::StrAppendFormat(&text, "%-13s %s\n", internal::Printable(label),
                          internal::Printable(line));
    label = "";
  }
}

Summary Summarize(const TuneResult& result, const Arguments& arguments,
                  const std::string& spotter) {
  const std::string& state = arguments.spec.state_observation;
  const std::string reproduce = RunCommand(
      spotter, arguments,
      arguments.benchmark.value_or(arguments.id.empty() ? "" : result.benchmark),
      {{"--action-space", result.baseline_name.empty()
                              ? arguments.episodes.action_space.value_or("")
                              : result.action_space},
       {"--actions", result.action_list},
       {"--observe", state.empty() ? result.metric : absl::StrCat(state, ",", result.metric)}});
  Summary output{.late_error = result.error};
  output.json = {{"placement", MessageToJson(result.placement)},
                 {"benchmark", result.benchmark},
                 {"action_space", result.action_space},
                 {"actions", result.actions},
                 {"metric", result.metric},
                 {"baseline", result.baseline},
                 {"best", result.best},
                 {"confirmed", result.confirmed},
                 {"steps", result.steps},
                 {"history", result.history},
                 {"crashes", result.crashes},
                 {"recoveries", result.recoveries},
                 {"seed", result.seed},
                 {"reproduce", reproduce}};
  const bool is_timed = arguments.optimize_for == Arguments::Goal::kSpeed;
  AddSearch(result, state, is_timed, output);
  if (!result.inspection) {
    output.AddRow("reproduce", reproduce);
    return output;
  }
  AddInspection(*result.inspection, result.improved, is_timed, output);
  // The compiler's command needs a file, so say how to get one for a benchmark that is not a file.
  if (std::string name = result.benchmark; !name.starts_with("file://")) {
    RE2::Replace(&name, R"(^generator://(.*)-v\d+/)", R"(\1-)");
    output.AddRow("source",
                  RunCommand(spotter, arguments, result.benchmark,
                             {{"--save", "source=" + name.substr(name.rfind('/') + 1) + ".c"}}));
  }
  output.AddRow("command", result.inspection->command);
  if (arguments.spec.recipe && !arguments.spec.recipe->next_step.empty())
    output.AddRow("then", arguments.spec.recipe->next_step);
  return output;
}

Summary Summarize(const Checkup& checkup) {
  const HostReport& host = checkup.host;
  Summary output{.json = MessageToJson(host)};
  output.json["compilers"] = Json::array();
  output.json["problems"] = Json::array();
  for (const auto& [problem, fix] : checkup.problems) {
    output.json["problems"].push_back({{"problem", problem}, {"fix", fix}});
    output.AddRow("Problem", problem);
    output.AddRow("  fix", fix);
  }
  if (!output.text.empty()) output.text += "\n";
  AddCuda(host.cuda(), output);
  output.AddRow("CPUs", absl::StrCat(host.cpu().count(), ", by ", host.cpu().source()));

  std::string screens;
  for (const DisplayReport& display : host.displays()) {
    if (display.usable()) absl::StrAppend(&screens, screens.empty() ? "" : ", ", display.name());
  }
  output.AddRow("Displays", !screens.empty() ? screens
                            : host.xvfb().empty()
                                ? "none"
                                : "none, so " + host.xvfb() + " would stand in, in software");
  output.json["kernel_lacks"] = Json::array();
  for (const auto& [feature, effect] : checkup.kernel_lacks) {
    output.AddRow(output.json["kernel_lacks"].empty() ? "Kernel lacks" : "",
                  absl::StrCat(feature, ", so ", effect));
    output.json["kernel_lacks"].push_back({{"feature", feature}, {"effect", effect}});
  }
  for (const Checkup::Compiler& compiler : checkup.compilers) {
    output.json["compilers"].push_back({{"environment", compiler.environment},
                                        {"found", compiler.version},
                                        {"reason", compiler.error.summary()},
                                        {"hint", compiler.error.hint()}});
    output.AddRow(compiler.name, compiler.version.empty() ? "none" : compiler.version);
  }
  for (const EnvironmentSpec& spec : ListEnvironments()) {
    output.AddRow(output.json.contains("environments") ? "" : "Environments",
                  absl::StrCat(spec.id, "  ", spec.description));
    output.json["environments"].push_back(spec.id);
  }
  return output;
}

Summary Summarize(const ReduceResult& result) {
  Summary output{.json = {{"script", result.script},
                          {"input", result.input},
                          {"report", result.report},
                          {"command", result.command},
                          {"original_lines", result.original_lines},
                          {"lines", result.lines},
                          {"checked", result.checked},
                          {"notes", result.notes}},
                 .late_error = result.error};
  output.AddRow("command", internal::ShellJoin(result.command));
  output.AddRow("input", result.original_lines == 0
                             ? result.input
                             : absl::StrCat(result.input, ", ", result.lines, " of ",
                                            result.original_lines, " lines"));
  output.AddRow("script",
                absl::StrCat(result.script, result.checked ? ", which fails in the same way" : ""));
  output.AddRow("report", result.report + ", to read and then paste into the compiler's tracker");
  for (const std::string& note : result.notes) output.AddRow("note", note);
  return output;
}

Summary Summarize(const CheckResult& result) {
  Summary output{.late_error = result.error};
  for (const auto& [name, verdict] : result.checks) {
    const std::string_view word = Verdict::kNames[verdict.result];
    output.json["checks"].push_back({{"name", name}, {"result", word}, {"detail", verdict.detail}});
    output.AddRow(name, absl::StrCat(word, verdict.detail.empty() ? "" : "  ", verdict.detail));
  }
  return output;
}

std::string DescribePlacement(const Placement& placement) {
  if (placement.device() == Placement::UNKNOWN) return "chosen by whoever started the service";
  std::string text = placement.device() == Placement::CUDA ? "CUDA" : "CPU";
  // Twelve characters of a UUID tell GPUs apart, and CUDA_VISIBLE_DEVICES accepts such a prefix.
  for (const std::string& gpu : placement.gpus()) absl::StrAppend(&text, ", ", gpu.substr(0, 12));
  absl::StrAppend(&text, ", ", placement.threads(),
                  placement.threads() == 1 ? " thread" : " threads");
  if (!placement.pinned_cpus().empty())
    absl::StrAppend(&text, " on CPU ", absl::StrJoin(placement.pinned_cpus(), ","));
  if (placement.software_display()) {
    text += ", a private Xvfb";
  } else if (!placement.display().empty()) {
    absl::StrAppend(&text, ", display ", placement.display());
  }
  return text + (placement.driver_hidden() ? ", with the CUDA driver hidden" : "");
}

}  // namespace spotter::tasks
