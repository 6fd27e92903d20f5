#include "tools/spotter/flags.h"

#include <algorithm>
#include <utility>

#include <CLI/CLI.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "base/version.h"
#include "supervisor/env/registry.h"
#include "supervisor/error/errors.h"
#include "tools/spotter/typed_options.h"

namespace spotter::cli {
namespace {

using internal::UsageError;

constexpr std::pair<const char*, Device> kDevices[] = {
    {"auto", Device::kAuto}, {"cpu", Device::kCpu}, {"cuda", Device::kCuda}};
constexpr std::pair<const char*, Transport> kTransports[] = {{"auto", Transport::kAuto},
                                                             {"grpc", Transport::kGrpc}};

constexpr std::pair<const char*, WhenFull> kWhenFull[] = {
    {"wait", WhenFull::kWait}, {"fall-back", WhenFull::kFallBack}, {"fail", WhenFull::kFail}};
constexpr std::pair<const char*, TuneOptions::Search> kSearches[] = {
    {"auto", TuneOptions::Search::kAuto},
    {"greedy", TuneOptions::Search::kGreedy},
    {"random", TuneOptions::Search::kRandom}};
constexpr std::pair<const char*, Flags::Goal> kGoals[] = {{"size", Flags::Goal::kSize},
                                                          {"speed", Flags::Goal::kSpeed}};
constexpr int kMaxCopies = 10'000;

void AddJson(CLI::App& app) { app.add_flag("--json", "Print one JSON object"); }

void AddCommon(CLI::App& app, Flags& flags) {
  AddJson(app);
  app.add_flag("-v,--verbose", flags.service.verbose,
               "Show the service's output, and what Spotter does");
  AddDuration(app, "--start-timeout", flags.start_timeout,
              "For a start, and for the CUDA probe (30s)");
}

void AddMemoryLimitAndDevice(CLI::App& app, Flags& flags) {
  AddBytes(app, "--memory-limit", flags.service.resources.memory_limit,
           "Kill it once it and its children hold more than this");
  AddChoice(app, "--device", flags.service.device, kDevices, "auto falls back to the CPU");
}

void AddRecovery(CLI::App& app, Flags& flags) {
  app.add_flag_callback(
      "--no-recovery", [&] { flags.service.recovery.enabled = false; },
      "Do not replay an episode whose service has died");
}

void AddServiceOptions(CLI::App& app, Flags& flags) {
  AddMemoryLimitAndDevice(app, flags);
  AddChoice(app, "--transport", flags.service.transport, kTransports,
            "auto uses frames where it can");
  AddDuration(app, "--call-timeout", flags.call_timeout, "For each call (5m)");
  AddCommon(app, flags);
}

void AddResources(CLI::App& app, Flags& flags) {
  Resources& wanted = flags.service.resources;
  AddCount<int>(app, "--gpus", wanted.gpus, 0, "How many GPUs it sees (1). 0 means --device cpu");
  AddBytes(app, "--gpu-memory", wanted.gpu_memory, "What it needs on each GPU");
  app.add_flag("--exclusive", wanted.exclusive_gpus, "It shares its GPUs with nobody");
  AddCount<int>(app, "--cpus", wanted.cpus, 1, "How many threads it runs");
  app.add_flag("--pin", wanted.pin, "Confine it to CPUs of its own");
  app.add_flag("--display", wanted.display, "Give it an X display, or else a private Xvfb");
  AddParsed(app, "--screens", "SCREEN=GPU,...", "Which GPU drives which screen. Implies --display",
            "a list such as :0.0=0,:0.1=1", [&](const std::string& text) {
              wanted.display = true;
              wanted.gpu_of_screen = absl::StrSplit(text, absl::ByAnyChar(",="));
              return RE2::FullMatch(text, "[^,=]+=[^,=]+(?:,[^,=]+=[^,=]+)*");
            });
  AddChoice(app, "--when-full", wanted.when_full, kWhenFull,
            "If that does not fit (wait for exec, otherwise fall-back)");
}

void AddTarget(CLI::App& app, Flags& flags) {
  app.add_option("TARGET", flags.id,
                 "An environment such as loop_tool-v0. Or use --connect, or end the line with -- "
                 "COMMAND...")
      ->type_name("");
  app.add_option("--connect", flags.address, "Use the service that is running at host:port")
      ->type_name("ADDRESS");
  app.add_option("--benchmark", flags.benchmark,
                 "A URI, a file whose bytes are sent, a directory of such files, or a dataset")
      ->type_name("B");
  AddWords(app, "--cflags", "FLAGS", flags.compiler_flags,
           "For compiling the benchmark, such as '-DNDEBUG -I include'");
  app.add_option("--source", flags.other_sources, "Another source file of the same program")
      ->type_name("FILE")
      ->allow_extra_args(false);
  AddWords(app, "--args", "WORDS", flags.args,
           "The program's arguments, for validation and timing");
  app.add_option("--stdin", flags.stdin_file, "The program's standard input")->type_name("FILE");
  app.add_option("--input", flags.input_files, "A file to copy to where the program runs")
      ->type_name("FILE")
      ->allow_extra_args(false);
  AddChoice(app, "--optimize-for", flags.optimize_for, kGoals, "What a compiler aims at (size)");
  app.add_option("--compiler", flags.compiler,
                 "Which GCC or LLVM: a version, a path, or compiler_gym")
      ->type_name("C");
  app.add_option("--action-space", flags.episodes.action_space, "Default: the environment's own")
      ->type_name("NAME");
  app.add_option("--log-file", flags.log_files,
                 "A log of the service's, whose end joins each error")
      ->type_name("FILE")
      ->allow_extra_args(false);
  AddResources(app, flags);
  AddServiceOptions(app, flags);
}

void AddReward(CLI::App& app, Flags& flags) {
  CLI::Option* maximize =
      app.add_option("--maximize", flags.maximize, "Reward a rise in this observation")
          ->type_name("NAME");
  app.add_option("--minimize", flags.minimize, "Reward a fall in this observation")
      ->type_name("NAME")
      ->excludes(maximize);
}

void AddObserve(CLI::App& app, Flags& flags, const std::string& help) {
  app.add_option("--observe", flags.observe, help)
      ->type_name("NAME,...")
      ->allow_extra_args(false)
      ->delimiter(',');
}

void AddReport(CLI::App& app, Flags& flags) {
  app.add_option("REPORT", flags.report, "An id or a path. Default: the newest")->type_name("");
}

void AddPid(CLI::App& app, Flags& flags) {
  app.add_option("PID", flags.pid, "A service's id from `spotter ps`")->type_name("")->required();
}

void AddCommands(CLI::App& app, Flags& flags) {
  using enum Flags::Subcommand;
  const auto add = [&](const char* name, Flags::Subcommand command, const char* help) -> CLI::App& {
    return *app.add_subcommand(name, help)->callback([&flags, command] {
      flags.subcommand = command;
    });
  };
  CLI::App& doctor =
      add("doctor", kDoctor, "Show what this machine offers, and what is wrong with it");
  doctor.add_flag("--test-gpu", flags.test_gpu, "Test the CUDA path on this machine's GPU");
  AddCommon(doctor, flags);

  CLI::App& run = add("run", kRun, "Run one episode");
  AddTarget(run, flags);
  AddReward(run, flags);
  AddRecovery(run, flags);
  run.add_option("--actions", flags.actions,
                 "Names or indices, where A*N repeats one. Or one text action")
      ->type_name("A,...")
      ->allow_extra_args(false);
  AddCount<uint64_t>(run, "--seed", flags.tune.seed, 0, "The episode's seed (drawn at random)");
  AddObserve(run, flags, "What to print at the end");
  const auto add_saves = [&](const std::vector<std::string>& items) {
    for (const std::string& item : items) {
      if (!RE2::FullMatch(item, "[^=]+=.+"))
        throw CLI::ValidationError("--save takes NAME=FILE, not \"" + item + "\"");
      flags.saves.emplace_back(item.substr(0, item.find('=')), item.substr(item.find('=') + 1));
    }
  };
  run.add_option_function<std::vector<std::string>>("--save", add_saves,
                                                    "Write an observation to a file at the end")
      ->type_name("NAME=FILE")
      ->allow_extra_args(false);

  CLI::App& tune = add("tune", kTune, "Search for the best actions");
  AddTarget(tune, flags);
  AddReward(tune, flags);
  AddCount<int64_t>(tune, "--steps", flags.tune.steps, 1, "Stop after this many candidates");
  AddDuration(tune, "--time", flags.tune.time,
              "Search for this long (8s, or 30s for a compiler, unless --steps is given)");
  AddCount<uint64_t>(tune, "--seed", flags.tune.seed, 0, "Seeds the search");
  AddCount<int>(tune, "--jobs", flags.tune.jobs, 1,
                "Try this many candidates at once (1, or for a compiler the CPUs)");
  AddChoice(tune, "--search", flags.tune.search, kSearches,
            "auto is the strongest for the service");
  tune.add_option("--output", flags.tune.output, "Write the best object file or bitcode here")
      ->type_name("FILE");
  AddRecovery(tune, flags);
  Recycling& recycling = flags.service.recovery.recycling;
  AddCount<int>(tune, "--recycle-after", recycling.after_episodes, 1,
                "Replace a service after this many episodes");
  AddBytes(tune, "--recycle-above", recycling.above_memory,
           "Replace a service that holds more than this between episodes");

  CLI::App& exec =
      add("exec", kExec, "Place and supervise any program. End the line with -- COMMAND...");
  exec.preparse_callback([&](size_t) {
    flags.service.resources.when_full = WhenFull::kWait;
    flags.service.resources.wait_timeout = absl::InfiniteDuration();
  });
  AddCount<int>(exec, "--copies", flags.copies, 1, "Run this many. The counts below are for each");
  AddResources(exec, flags);
  AddMemoryLimitAndDevice(exec, flags);
  exec.add_flag("--dry-run", flags.dry_run, "Print the plan, and run nothing");
  AddCommon(exec, flags);

  CLI::App& check =
      add("check", kCheck, "Test a service against the protocol and the launch contract");
  AddTarget(check, flags);
  AddObserve(check, flags, "Check only these observations");
  AddCount<int64_t>(check, "--steps", flags.tune.steps, 1, "How many random actions to take (8)");
  AddCount<uint64_t>(check, "--seed", flags.tune.seed, 0, "Seeds the actions and the episode (0)");

  AddJson(add("crashes", kCrashes, "List the crash reports, grouped by stack"));

  CLI::App& explain = add("explain", kExplain, "Show a crash report in full");
  AddReport(explain, flags);
  AddJson(explain);

  CLI::App& replay = add("replay", kReplay,
                         "Reproduce a crash. End the line with -- COMMAND... to try another build");
  AddReport(replay, flags);
  CLI::Option* minimize = replay.add_flag("--minimize", flags.shorten,
                                          "Drop every action that the failure does not need");
  replay.add_flag("--gdb", flags.gdb, "Stop in the debugger at the fault")->excludes(minimize);
  replay.add_flag("--trust", flags.trust, "Run a report that is not in your own store");
  AddServiceOptions(replay, flags);

  CLI::App& reduce =
      add("reduce", kReduce, "Turn a crash report into a bug report for LLVM or GCC");
  AddReport(reduce, flags);
  reduce
      .add_option("--output", flags.reduce.output, "Write repro.sh, its input and report.md here")
      ->type_name("DIR")
      ->required();
  AddDuration(reduce, "--time", flags.reduce.time, "Keep the best result after this long (5m)");
  reduce.add_flag("--trust", flags.reduce.trust, "Run a report that is not in your own store");
  AddJson(reduce);

  AddJson(add("ps", kPs, "List your running services"));

  CLI::App& logs = add("logs", kLogs, "Show a running service's output");
  AddPid(logs, flags);
  AddJson(logs);
  logs.add_flag("-f,--follow", flags.follow, "Keep showing it until the service ends")
      ->excludes("--json");

  CLI::App& stack = add("stack", kStack, "Show where a running service is. It then carries on");
  AddPid(stack, flags);
  AddJson(stack);

  CLI::App& datasets = add("datasets", kDatasets, "List the datasets, or the programs of one");
  CLI::Option* name =
      datasets.add_option("NAME", flags.dataset, "A dataset such as cbench-v1")->type_name("");
  AddCount<int64_t>(datasets, "--limit", flags.limit, 0, "List only the first N programs");
  AddCount<int64_t>(datasets, "--random", flags.random, 1, "List N programs, each drawn at random");
  AddCount<uint64_t>(datasets, "--seed", flags.tune.seed, 0, "Seeds --random");
  datasets.get_option("--limit")->needs(name)->excludes("--random");
  datasets.get_option("--random")->needs(name);
  datasets.get_option("--seed")->needs("--random");
  AddJson(datasets);

  CLI::App& fetch =
      add("fetch", kFetch, "Download a dataset, or CompilerGym's own LLVM 10 service");
  fetch
      .add_option("NAME", flags.dataset, "A dataset, compiler_gym, or inst2vec for its vocabulary")
      ->type_name("")
      ->required();
  AddJson(fetch);
}

absl::Status CheckTarget(const Flags& flags) {
  if (!flags.id.empty() + !flags.address.empty() + !flags.command.empty() == 1)
    return absl::OkStatus();
  const std::string ids =
      absl::StrJoin(ListEnvironments(), ", ",
                    [](std::string* out, const EnvironmentSpec& spec) { *out += spec.id; });
  return UsageError("give exactly one target",
                    absl::StrCat("Choose from: ", ids,
                                 "; or --connect ADDRESS; or, last on the line, -- COMMAND..."));
}

std::string OptionNames(const CLI::App& app) {
  std::vector<std::string> names;
  for (const CLI::Option* option : app.get_options()) {
    if (option->nonpositional()) names.push_back(option->get_name());
  }
  return absl::StrJoin(names, ", ");
}

}  // namespace

absl::StatusOr<Flags> ParseFlags(std::vector<std::string> args) {
  Flags flags;
  flags.json = WantsJson(args);
  if (const auto dashes = std::ranges::find(args, "--"); dashes != args.end()) {
    flags.command.assign(dashes + 1, args.end());
    args.erase(dashes, args.end());
  }

  CLI::App app("Spotter supervises gym-style compiler services.", "spotter");
  app.set_version_flag("--version", absl::StrCat("spotter ", kVersion));
  app.require_subcommand(0, 1);
  AddCommands(app, flags);

  const std::string first = args.empty() ? "" : args.front();
  std::ranges::reverse(args);
  try {
    app.parse(args);
  } catch (const CLI::CallForHelp&) {
    flags.help = app.help();
    return flags;
  } catch (const CLI::CallForVersion& version) {
    flags.help = absl::StrCat(version.what(), "\n");
    return flags;
  } catch (const CLI::ParseError& error) {
    if (!app.get_subcommands().empty()) {
      const CLI::App& command = *app.get_subcommands().front();
      const bool unknown = dynamic_cast<const CLI::ExtrasError*>(&error);
      return UsageError(error.what(),
                        unknown ? "Choose from: " + OptionNames(command)
                                : absl::StrCat("See `spotter ", command.get_name(), " --help`."));
    }
  }

  using enum Flags::Subcommand;
  if (flags.subcommand == kHelp) {
    std::vector<std::string> names;
    for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
    return first.empty() ? UsageError("give a command",
                                      absl::StrCat("Choose from: ", absl::StrJoin(names, ", "),
                                                   ". See `spotter --help`."))
                         : internal::UnknownChoice("command", first, names);
  }
  if (flags.subcommand == kRun || flags.subcommand == kTune || flags.subcommand == kCheck) {
    RETURN_IF_ERROR(CheckTarget(flags));
  } else if (flags.subcommand == kExec) {
    if (flags.command.empty())
      return UsageError("exec needs a program", "End the line with -- COMMAND...");
    if (flags.copies == 1) flags.copies.reset();
    if (flags.copies > kMaxCopies)
      return UsageError(absl::StrCat("--copies takes at most ", kMaxCopies));
  } else if (flags.subcommand != kReplay && !flags.command.empty()) {
    return UsageError(first + " takes no command");
  }
  if (flags.service.resources.gpus == 0) {
    const Resources& wanted = flags.service.resources;
    if (flags.service.device == Device::kCuda || wanted.gpu_memory > 0 || wanted.exclusive_gpus) {
      return UsageError("--gpus 0 contradicts --device cuda, --gpu-memory and --exclusive");
    }
    flags.service.device = Device::kCpu;
    flags.service.resources.gpus = 1;
  }
  flags.is_search = flags.subcommand == kTune;
  flags.ApplyTimeouts();
  return flags;
}

bool WantsJson(const std::vector<std::string>& args) {
  const auto end = std::ranges::find(args, "--");
  return std::find(args.begin(), end, "--json") != end;
}

}  // namespace spotter::cli
