#include "tasks/reduce/reduce.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <set>
#include <utility>

#include <re2/re2.h>

#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "base/status_macros.h"
#include "base/unique_fd.h"
#include "supervisor/error/diagnose_refusal.h"
#include "supervisor/error/errors.h"
#include "supervisor/launch/crash_reporter.h"
#include "tasks/reduce/bug_report.h"
#include "tasks/reduce/interesting/signature.h"
#include "tasks/reduce/isolate.h"
#include "tasks/reduce/shrink.h"

namespace spotter::tasks {
namespace {

namespace fs = std::filesystem;

// The timeout in repro.sh is at most this. A candidate must run twice as long, so that the script
// still times out on a faster machine.
constexpr absl::Duration kLongestWait = absl::Seconds(5);
constexpr int kHangMargin = 2;

absl::Status CheckOutputDirectory(const std::string& directory) {
  if (directory.empty())
    return internal::UsageError("give a directory for the results, with " +
                                internal::OptionName("output"));
  std::error_code error;
  for (const char* name :
       {"repro.sh", "report.md", "reduced.ll", "reduced.bc", "reduced.i", "reduced.ii"}) {
    if (const fs::path path = fs::path(directory) / name;
        fs::exists(fs::symlink_status(path, error))) {
      return internal::UsageError(path.string() + " already exists, and is not written over",
                                  "Choose another directory, or remove that file.");
    }
  }
  fs::path existing = fs::absolute(directory, error);
  while (!fs::exists(existing, error) && existing.has_relative_path())
    existing = existing.parent_path();
  if (!fs::is_directory(existing, error))
    return internal::UsageError(existing.string() + " is not a directory");
  if (access(existing.c_str(), W_OK) == 0) return absl::OkStatus();
  return internal::UsageError(
      absl::StrCat("cannot write in ", existing.string(), ": ", ErrnoText(errno)));
}

absl::StatusOr<Target> TargetOf(const CrashReport& report, absl::Duration time) {
  Target target{report.error()};
  const ServiceError& error = target.error;
  const bool in_child = internal::IsCompilerFault(error);
  const bool hung =
      in_child ? error.status_code() == static_cast<int>(absl::StatusCode::kDeadlineExceeded)
               : error.cause() == ServiceError::TIMED_OUT;
  if (!report.has_episode() || !internal::IsCrashOrHang(error)) {
    return internal::UsageError(
        absl::StrCat("the report is not of a compiler that crashed or hung: ", error.summary()),
        "`spotter crashes` lists the other reports.");
  }
  if (absl::Duration timeout = kLongestWait; hung) {
    absl::ParseDuration(report.launch().call_timeout(), &timeout);
    target.hang_limit =
        kHangMargin * std::min({timeout, kLongestWait, std::max(time / 20, absl::Seconds(1))});
  }
  return target;
}

int64_t CountLines(const Reproducer& reproducer) {
  return reproducer.extension == ".bc" ? 0 : std::ranges::count(reproducer.input, '\n');
}

// One run of ReduceCrash(), from the point at which the episode is known.
class Reduction {
 public:
  Reduction(const CrashReport& report, StockEpisode episode, Target target, std::string directory,
            Trials& trials)
      : episode_(std::move(episode)),
        target_(std::move(target)),
        directory_(std::move(directory)),
        trials_(trials) {
    // Only the first thread's frames matter, and only those above the service's own.
    bug_.stack = report.error().stack().substr(0, report.error().stack().find("\n\n"));
    RE2::Replace(&bug_.stack, R"((?ms)^[^\n]* in (?:llvm|gcc)-service\b.*)", "");
    bug_.system =
        absl::StrCat("Linux ", report.versions().kernel(), ", glibc ", report.versions().libc());
    if (target_.hang_limit) bug_.timeout = *target_.hang_limit / kHangMargin;
    // The version is followed by the compiler's path, which may well differ.
    const std::string& recorded = report.versions().compiler();
    if (!episode_.version.starts_with(recorded.substr(0, recorded.find(", at "))))
      result_.notes.push_back("The compiler has changed since the report, which had " + recorded);
  }

  absl::StatusOr<ReduceResult> Run() {
    if (!episode_.opt.empty() && trials_.Find(episode_.opt).empty()) {
      result_.notes.push_back(absl::StrCat(
          episode_.opt,
          " is missing, so the script was neither checked nor reduced. Install the package ",
          PackageOfOpt(episode_.opt), "."));
      RETURN_IF_ERROR(Save(AllPasses(episode_)));
      return result_;
    }
    ASSIGN_OR_RETURN(best_, Isolate(episode_, target_, trials_));
    result_.original_lines = CountLines(best_.reproducer);
    bug_.output = best_.trial.output;
    // The unreduced files are written first, in case this process is killed.
    RETURN_IF_ERROR(Save(best_.reproducer));
    const absl::Status shrunk = ShrinkInput();
    if (internal::CauseOf(shrunk) == ServiceError::CANCELLED) {
      result_.error = shrunk;
    } else if (internal::CauseOf(shrunk) == ServiceError::TIMED_OUT) {
      result_.notes.push_back(
          absl::StrCat("The time ran out, and the input may shrink further. Allow more with ",
                       internal::OptionName("time"), "."));
    } else if (!shrunk.ok()) {
      result_.notes.push_back(GetServiceError(shrunk).summary());
    }
    trials_.IgnoreDeadline();
    RETURN_IF_ERROR(Save(best_.reproducer));
    RETURN_IF_ERROR(Finish());
    return result_;
  }

 private:
  absl::Status ShrinkInput() {
    RETURN_IF_ERROR(best_.cut_short);
    if (best_.reproducer.extension == ".bc") {
      result_.notes.emplace_back(
          "The input is bitcode and was not reduced, because its text did not fail.");
      return absl::OkStatus();
    }
    // A failure that flags alone cause needs no reducer.
    ASSIGN_OR_RETURN(const bool empty_fails, Adopt(""));
    if (empty_fails) return absl::OkStatus();
    const Reducer reducer = FindReducer(episode_.opt, trials_);
    if (reducer.path.empty()) {
      result_.notes.push_back(absl::StrCat(
          reducer.name, " is missing, so the input was not reduced. Install the package ",
          reducer.package, "."));
      return absl::OkStatus();
    }
    if (!target_.hang_limit) return Shrink(reducer, TimeForReducer(), trials_, best_);

    // Each candidate that hangs costs its whole limit, so try a short limit first. That can lead to
    // an input which is only slow, so the result must also hang for the full limit.
    Isolated quick = best_;
    quick.limit = std::min(
        best_.limit, absl::Milliseconds(300) + absl::Microseconds(quick.reproducer.input.size()));
    absl::Status status = Shrink(reducer, TimeForReducer(), trials_, quick);
    const bool cancelled = internal::CauseOf(status) == ServiceError::CANCELLED;
    if (cancelled) trials_.IgnoreDeadline();
    trials_.Say("checking that the reduced input still hangs");
    ASSIGN_OR_RETURN(const bool hangs, Adopt(Tidy(quick.reproducer.input)));
    if (hangs || cancelled) return status;
    return Shrink(reducer, TimeForReducer(), trials_, best_);
  }

  // Leaves time for the trials that check the result.
  absl::Duration TimeForReducer() const {
    return trials_.deadline().remaining() - 3 * best_.trial.took - absl::Milliseconds(500);
  }

  // Makes `input` the best if it fails in the same way.
  absl::StatusOr<bool> Adopt(const std::string& input) {
    ASSIGN_OR_RETURN(
        const Trial trial,
        trials_.Try({best_.reproducer.command, best_.reproducer.extension, input}, best_.limit));
    if (trial.signature != best_.trial.signature) return false;
    best_.reproducer.input = input;
    return true;
  }

  // Removes the names of files and people from an input.
  std::string Tidy(std::string input) const {
    if (best_.reproducer.extension == ".bc") return input;
    if (best_.reproducer.extension == ".ll")
      RE2::GlobalReplace(&input, R"((?m)\A\n+|^(?:; ModuleID|source_filename) = .*\n+)", "");
    return anonymizer_.Hide(std::move(input));
  }

  absl::Status Finish() {
    trials_.Say("checking repro.sh");
    if (const std::string tidy = Tidy(best_.reproducer.input); tidy != best_.reproducer.input) {
      RETURN_IF_ERROR(Adopt(tidy).status());
      RETURN_IF_ERROR(Save(best_.reproducer));
    }
    if (anonymizer_.Hide(best_.reproducer.input) != best_.reproducer.input) {
      result_.notes.emplace_back(
          "The input holds your user name, host name or home directory. Read it before you attach "
          "it.");
    }

    TrialOptions in_place{.limit = best_.limit + absl::Seconds(10), .directory = directory_};
    ASSIGN_OR_RETURN(const Trial check, trials_.Run({"/bin/sh", "repro.sh"}, in_place));
    constexpr int kTimedOut = 124;
    result_.checked =
        bug_.timeout ? check.exit_code == kTimedOut : check.signature == best_.trial.signature;
    if (!result_.checked)
      result_.notes.emplace_back(
          "The failure is not reliable: the last run of repro.sh did not show it.");
    if (!bug_.timeout) {
      in_place.symbolize = true;
      ASSIGN_OR_RETURN(const Trial shown, trials_.Run({"/bin/sh", "repro.sh"}, in_place));
      bug_.output = shown.signature == kHangSignature ? check.output : shown.output;
    }
    // GCC's tracker asks for the configuration that -v prints.
    const char* flag = episode_.opt.empty() ? "-v" : "--version";
    ASSIGN_OR_RETURN(const Trial version,
                     trials_.Run({best_.reproducer.command.front(), flag}, {absl::Seconds(10)}));
    bug_.version = version.output;
    return Save(best_.reproducer);
  }

  absl::Status Save(const Reproducer& reproducer) {
    bug_.reproducer = reproducer;
    // A bare name also works on the machine of whoever reads the report.
    std::string& tool = bug_.reproducer.command.front();
    const std::string name = fs::path(tool).filename();
    std::error_code error;
    if (fs::equivalent(trials_.Find(name), tool, error)) tool = name;
    result_.command = bug_.reproducer.command;
    result_.lines = CountLines(reproducer);

    fs::create_directories(directory_, error);
    ASSIGN_OR_RETURN(result_.input, WriteOwn(reproducer.file_name(), reproducer.input, 0666));
    ASSIGN_OR_RETURN(result_.script, WriteOwn("repro.sh", ScriptText(bug_), 0777));
    ASSIGN_OR_RETURN(result_.report, WriteOwn("report.md", MarkdownText(bug_, anonymizer_), 0666));
    return absl::OkStatus();
  }

  // Replaces a file only if this object created it. Returns the file's path.
  absl::StatusOr<std::string> WriteOwn(const std::string& name, std::string_view contents,
                                       mode_t mode) {
    std::string path = fs::path(directory_) / name;
    // The file's last version must survive a full disk, so the next is written beside it.
    const bool exists = !created_.insert(name).second;
    const std::string draft = exists ? absl::StrCat(path, ".", getpid()) : path;
    const UniqueFd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (file.valid() && WriteAll(file.get(), contents) && rename(draft.c_str(), path.c_str()) == 0)
      return path;
    const int reason = errno;
    if (file.valid()) unlink(draft.c_str());
    return internal::SystemError(ServiceError::CALL, "write " + path, reason);
  }

  const StockEpisode episode_;
  const Target target_;
  const std::string directory_;
  Trials& trials_;
  const Anonymizer anonymizer_;

  Isolated best_;
  BugReport bug_;
  std::set<std::string> created_;
  ReduceResult result_;
};

}  // namespace
}  // namespace spotter::tasks

namespace spotter {

absl::StatusOr<ReduceResult> ReduceCrash(const std::string& report, const ReduceOptions& options) {
  if (options.time <= absl::ZeroDuration())
    return internal::UsageError("the time must be above zero");
  RETURN_IF_ERROR(internal::CheckNotInherited(options.cancellation.get()));
  RETURN_IF_ERROR(tasks::CheckOutputDirectory(options.output));
  ASSIGN_OR_RETURN(const internal::LoadedReport loaded, internal::LoadReport(report));
  ASSIGN_OR_RETURN(tasks::Target target, tasks::TargetOf(loaded.report, options.time));
  // The report's own timeout may be too short even for the work that precedes the failure.
  const tasks::Replayer replayer(loaded, {.service = {.cancellation = options.cancellation},
                                          .call_timeout = std::max(options.time, absl::Minutes(1)),
                                          .trust = options.trust});
  RETURN_IF_ERROR(replayer.CheckTrust());
  ASSIGN_OR_RETURN(const auto trials,
                   tasks::Trials::Create(options, loaded.report.launch().memory_limit()));
  trials->Say("asking the service for its commands");
  ASSIGN_OR_RETURN(tasks::StockEpisode episode, tasks::TranslateEpisode(loaded.report, replayer));
  return tasks::Reduction(loaded.report, std::move(episode), std::move(target), options.output,
                          *trials)
      .Run();
}

}  // namespace spotter
