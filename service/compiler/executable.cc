#include "service/compiler/executable.h"

#include <algorithm>
#include <csignal>

#include <re2/re2.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace spotter::compiler {
namespace {

constexpr std::string_view kDoesNotLoad = "the program does not load: ";

bool BehaveAlike(const Outcome& one, const Outcome& other) {
  return one.exit_code == other.exit_code && one.out == other.out && one.err == other.err;
}

std::string_view FirstLine(const absl::Status& status) {
  return status.message().substr(0, status.message().find('\n'));
}

// Reads the errors of a failed link. Returns a message if the linker is missing, or if a library is
// missing or half written.
std::optional<std::string> FindWhatIsMissing(std::string_view errors) {
  std::string why;
  if (RE2::PartialMatch(errors, "(cannot find.*)", &why)) return why;
  if (RE2::PartialMatch(errors, R"((\S+\.(?:a|so): .*(?:truncated|too short|not recognized)))",
                        &why))
    return why;
  // Clang's own message may not say that the program which it cannot start is the linker.
  if (RE2::PartialMatch(errors, "execute command: (posix_spawn failed.*|Executable .*)", &why))
    return "clang cannot start its linker: " + why;
  return std::nullopt;
}

Verdict Pass(const Outcome& outcome) {
  return {Verdict::kPass,
          absl::StrCat("as unoptimised, it printed ", outcome.out.size() + outcome.err.size(),
                       " bytes and ", outcome.Ending(),
                       outcome.out.empty() || !outcome.succeeded() ? ", which shows little" : "")};
}

}  // namespace

absl::StatusOr<Executable> Linker::Link(std::string_view object) {
  ASSIGN_OR_RETURN(Scratch scratch, Scratch::Create(source_.directory()));
  ASSIGN_OR_RETURN(const Path input, scratch.Write("program.o", object));
  Command link{{driver_, input, "-o", scratch.path() / "a.out"}, absl::Minutes(2), scratch.path()};
  link.inputs = {input};
  link.words.insert(link.words.end(), source_.flags().link.begin(), source_.flags().link.end());
  link.words.emplace_back("-lm");
  // IR may have come from C++, but a machine with only a C compiler must still link C.
  if (object.find("_Z") != object.npos || source_.language() == Language::kCpp)
    link.words.emplace_back("-lstdc++");
  ASSIGN_OR_RETURN(Outcome outcome, compiler::Run(link));
  // GNU ld tries several directories for a library, and reports only the last error. If it had no
  // descriptor when it tried the right one, it says that the library is missing. So link once more.
  if (!outcome.succeeded() && absl::StrContains(outcome.err, "cannot find")) {
    ASSIGN_OR_RETURN(outcome, compiler::Run(link));
  }
  if (outcome.succeeded()) {
    has_linked_ = true;
    return Executable(std::move(scratch));
  }
  if (const std::optional<std::string> missing = FindWhatIsMissing(outcome.err))
    return has_linked_ ? HostFault(*missing) : absl::NotFoundError(*missing);
  // Report the linker's own reason. The driver's "error:" line says only that the linker failed.
  if (std::string why;
      RE2::PartialMatch(outcome.err, "(undefined reference.*|unrecogni.*)", &why)) {
    const bool library_may_help = why.starts_with("undefined") && !why.ends_with("`main'");
    if (!library_may_help) return absl::FailedPreconditionError(why);
    why += "; a library's flag, -lNAME, may help";
    // If the benchmark names libraries, one of them may gain the symbol when it is rebuilt.
    const bool names_libraries = std::ranges::any_of(
        source_.flags().link, [](const std::string& flag) { return flag.starts_with("-l"); });
    return names_libraries ? absl::NotFoundError(why) : absl::FailedPreconditionError(why);
  }
  return source_.CheckOutcome("the linker", outcome);
}

absl::StatusOr<Outcome> Executable::Run(absl::Duration timeout) const {
  // The name is relative, so that a program which prints it prints the same in every build.
  const Command command{
      {"./a.out"}, timeout, scratch_.path(), scratch_.path(), /*is_benchmark=*/true};
  ASSIGN_OR_RETURN(Outcome outcome, compiler::Run(command));
  constexpr char kLoaderError[] =
      R"((?m)^\./a\.out: (?:error while loading shared libraries|symbol lookup error): (.*))";
  if (std::string why;
      outcome.exit_code == 127 && RE2::PartialMatch(outcome.err, kLoaderError, &why)) {
    return HostFault(absl::StrCat(kDoesNotLoad, why));
  }
  // A SIGKILL may have come from outside. It is the program's own doing only if it comes again.
  if (outcome.signal == SIGKILL && !outcome.timed_out) return compiler::Run(command);
  return outcome;
}

absl::StatusOr<std::string> Validator::WhyNotRunnable(Build unoptimised) {
  const std::scoped_lock lock(mutex_);
  if (obstacle_) return *obstacle_;
  const auto run_twice = [&]() -> absl::StatusOr<std::string> {
    ASSIGN_OR_RETURN(const Executable executable, unoptimised());
    ASSIGN_OR_RETURN(expected_, executable.Run());
    if (!expected_.exit_code) return "unoptimised, it " + expected_.Ending();
    ASSIGN_OR_RETURN(const Outcome again, executable.Run());
    return BehaveAlike(expected_, again) ? "" : "its output differs from one run to the next";
  };
  const absl::StatusOr<std::string> found = run_twice();
  // The machine may never have had the benchmark's shared library. So until the benchmark has run,
  // a failure to load is an obstacle and not a host fault. That obstacle is not remembered.
  if (const std::string_view message = found.status().message();
      absl::StrContains(message, kDoesNotLoad)) {
    return std::string(message.substr(message.find(kDoesNotLoad)));
  }
  if (IsHostFault(found.status())) return found.status();
  std::string obstacle =
      found.ok() ? *found
                 : absl::StrCat("it cannot be made a program (", FirstLine(found.status()), ")");
  // The user may yet install a missing linker or library, so that obstacle is not remembered.
  if (!absl::IsNotFound(found.status())) obstacle_ = obstacle;
  return obstacle;
}

absl::StatusOr<Verdict> Validator::Validate(Build unoptimised, Build optimised) {
  ASSIGN_OR_RETURN(const std::string obstacle, WhyNotRunnable(unoptimised));
  if (!obstacle.empty()) return Verdict{Verdict::kSkip, obstacle};
  const absl::StatusOr<Executable> executable = optimised();
  // Code that is optimised for size may be slower.
  const absl::StatusOr<Outcome> outcome =
      executable.ok() ? executable->Run(kRunTimeout + 2 * expected_.took) : executable.status();
  if (IsHostFault(outcome.status())) return outcome.status();
  if (outcome.ok() && BehaveAlike(*outcome, expected_)) return Pass(*outcome);

  // The machine may be to blame: a library may have changed, or the benchmark may have met a full
  // disk and said nothing. So link and run the reference again before blaming the optimiser.
  const absl::StatusOr<Executable> reference = unoptimised();
  const absl::StatusOr<Outcome> now = reference.ok() ? reference->Run() : reference.status();
  if (IsHostFault(now.status())) return now.status();
  if (!now.ok()) {
    return HostFault(absl::StrCat("the unoptimised build worked before, and now fails: ",
                                  FirstLine(now.status())));
  }
  if (!outcome.ok())
    return Verdict{Verdict::kFail,
                   absl::StrCat("it no longer builds (", FirstLine(outcome.status()), ")")};
  if (!BehaveAlike(*now, expected_)) {
    if (now->succeeded() && BehaveAlike(*outcome, *now)) return Pass(*outcome);
    return Verdict{Verdict::kSkip,
                   absl::StrCat("unoptimised, it no longer behaves as it did (it ", now->Ending(),
                                "), so the machine may have changed")};
  }
  if (outcome->exit_code == expected_.exit_code)
    return Verdict{Verdict::kFail, "its output differs from the unoptimised build's"};
  return Verdict{Verdict::kFail, absl::StrCat("it ", outcome->Ending(), ", and unoptimised it ",
                                              expected_.Ending())};
}

}  // namespace spotter::compiler
