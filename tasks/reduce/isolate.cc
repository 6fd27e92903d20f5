#include "tasks/reduce/isolate.h"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

#include <re2/re2.h>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "supervisor/error/errors.h"
#include "supervisor/report/stack_text.h"
#include "tasks/reduce/interesting/signature.h"
#include "tasks/replay/minimize.h"

namespace spotter::tasks {
namespace {

using Words = std::vector<std::string>;

Words Concatenate(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Whether the stack that a stock compiler printed has one of the top functions of `stack`.
bool SharesTopFrame(std::string_view stack, std::string_view output) {
  const std::string signature = internal::StackSignature(stack);
  for (const std::string_view function :
       absl::StrSplit(absl::StripPrefix(signature, "recursion through "), " < ")) {
    // An unnamed frame is an offset. Its last three digits survive relocation, so match those. We
    // store return addresses minus one, so also try the offset plus one.
    uint64_t offset = 0;
    const bool unnamed = function.starts_with("0x") && absl::SimpleHexAtoi(function, &offset);
    const std::string pattern =
        unnamed ? absl::StrFormat(R"(0x\w+(?:%03x|%03x)\b)", offset & 0xfff, (offset + 1) & 0xfff)
                : RE2::QuoteMeta(function);
    if (RE2::PartialMatch(output, pattern)) return true;
  }
  return false;
}

// Whether the stock compiler failed as the service did. Their stacks differ below the pass, so
// compare the message, or else the top frames.
bool FailsAsReported(const Trial& trial, const Target& target) {
  if (trial.signature.empty() ||
      target.hang_limit.has_value() != (trial.signature == kHangSignature))
    return false;
  if (target.hang_limit) return true;
  const ServiceError& error = target.error;
  const std::string message = FatalMessage(
      error.cause() == ServiceError::CHECK_FAILED ? error.stderr_tail() : error.status_message());
  return FatalMessage(internal::ValidUtf8(trial.output)) == message &&
         (!message.empty() || SharesTopFrame(error.stack(), trial.output));
}

Words OptCommand(const std::string& opt, const Words& pipelines) {
  // invalidate<all> mimics the service, which clears analyses between actions. module(...) lets
  // function passes and module passes share a list.
  std::string passes = pipelines.empty() ? "verify" : absl::StrJoin(pipelines, ",invalidate<all>,");
  if (pipelines.size() > 1) passes = absl::StrCat("module(", passes, ")");
  return {opt, "-passes=" + passes, "-disable-output"};
}

Words CompileCommand(const std::string& compiler, const Words& flags) {
  Words command = Concatenate({compiler}, flags);
  if (absl::StrContains(std::filesystem::path(compiler).filename().string(), "clang"))
    command.emplace_back("-fno-crash-diagnostics");
  return Concatenate(command, {"-w", "-c", "-o", "/dev/null"});
}

class Isolator {
 public:
  Isolator(const StockEpisode& episode, const Target& target, const Trials& trials)
      : episode_(episode), target_(target), trials_(trials) {}

  absl::StatusOr<Isolated> Run() {
    const absl::Status status = episode_.opt.empty() ? FromSource() : FromBitcode();
    if (found_) return Isolated{found_->reproducer, found_->trial, found_->limit, status};
    RETURN_IF_ERROR(status);
    const std::string& tool = episode_.opt.empty() ? episode_.compiler.front() : episode_.opt;
    return internal::ToStatus(internal::NewError(
        ServiceError::CALL, ServiceError::REPLAY_DIVERGED,
        absl::StrCat(tool, " does not fail as the report says, so nothing was written"),
        absl::StrCat(last_output_.empty()
                         ? ""
                         : "It said: " + internal::Abbreviate(last_output_, 500) + "\n",
                     target_.hang_limit ? "It may have been only slow. " : "",
                     "`spotter replay` shows whether the service itself still fails.")));
  }

 private:
  absl::Duration limit() const {
    return found_ ? found_->limit : target_.hang_limit.value_or(absl::InfiniteDuration());
  }

  void Keep(Reproducer reproducer, Trial trial) {
    // A smaller candidate that takes far longer than the crash did has met some other bug.
    const absl::Duration usual = 10 * trial.took + absl::Seconds(5);
    found_ = {std::move(reproducer), std::move(trial), target_.hang_limit.value_or(usual)};
  }

  // Tries the candidate, and keeps it if it fails in the right way.
  absl::StatusOr<bool> Adopt(Reproducer candidate) {
    ASSIGN_OR_RETURN(Trial trial, trials_.Try(candidate, limit()));
    const bool same =
        found_ ? trial.signature == found_->trial.signature : FailsAsReported(trial, target_);
    if (!trial.output.empty()) last_output_ = trial.output;
    if (same) Keep(std::move(candidate), std::move(trial));
    return same;
  }

  // Drops as many of `items` as it can. `command` makes the command for those that are left.
  absl::Status DropItems(const Words& items, const std::function<Words(const Words&)>& command) {
    if (!found_) return absl::OkStatus();
    std::vector<int> kept(items.size());
    std::iota(kept.begin(), kept.end(), 0);
    return Minimize(kept, [&](const std::vector<int>& indices) {
      trials_.Say(absl::StrCat("shortening the command: ", kept.size(), " words left"));
      Words fewer;
      for (const int index : indices) fewer.push_back(items[index]);
      return Adopt({command(fewer), found_->reproducer.extension, found_->reproducer.input});
    });
  }

  absl::Status FromSource() {
    const std::string& compiler = episode_.compiler.front();
    Words flags(episode_.compiler.begin() + 1, episode_.compiler.end());
    trials_.Say("preprocessing");
    ASSIGN_OR_RETURN(const std::string text, Preprocess(flags));
    std::erase_if(flags, [](const std::string& flag) {
      return RE2::PartialMatch(flag, "^-(?:[DUIx]|include|isystem|iquote|idirafter)");
    });
    const auto command = std::bind_front(CompileCommand, compiler);
    const std::string extension = episode_.is_cpp ? ".ii" : ".i";
    ASSIGN_OR_RETURN(const bool fails, Adopt({command(flags), extension, text}));
    if (!fails) {
      // Compilers do not preprocess a .i file. -x forces that, in case the bug is in that stage.
      flags.emplace_back(episode_.is_cpp ? "-xc++" : "-xc");
      RETURN_IF_ERROR(Adopt({command(flags), extension, text}).status());
    }
    return DropItems(flags, command);
  }

  absl::StatusOr<std::string> Preprocess(Words flags) {
    const std::filesystem::path name = episode_.source_name;
    const std::string copy = "source/" + name.filename().string();
    RETURN_IF_ERROR(trials_.Write(copy, episode_.source));
    // A parameter defines no macro, and a bad one could crash the preprocessor too.
    std::erase_if(flags, [](const std::string& flag) { return flag.starts_with("--param"); });
    // The report holds the source, but its headers are still where they were.
    if (name.is_absolute()) flags.insert(flags.begin(), "-iquote" + name.parent_path().string());
    flags.insert(flags.begin(), episode_.compiler.front());
    const Words rest = {absl::StrCat("-ffile-prefix-map=", trials_.PathOf("source/"), "="),
                        "-w",
                        "-E",
                        "-P",
                        trials_.PathOf(copy),
                        "-o",
                        trials_.PathOf("preprocessed")};
    ASSIGN_OR_RETURN(const Trial trial,
                     trials_.Run(Concatenate(flags, rest), {.directory = episode_.directory}));
    if (trial.exit_code == 0) return trials_.Read("preprocessed");
    return internal::UsageError(
        absl::StrCat("cannot preprocess ", episode_.source_name),
        absl::StrCat("A report holds no headers, so they must be where they were.\n",
                     internal::Abbreviate(trial.output, 1000)));
  }

  absl::Status FromBitcode() {
    ASSIGN_OR_RETURN(const std::optional<std::string> optimised, RunPassesOneByOne());
    if (optimised) RETURN_IF_ERROR(TryObservations(*optimised));
    if (!found_) {
      // Some failures need two passes in one process, as when the first leaves invalid IR.
      trials_.Say("running all of the passes at once");
      RETURN_IF_ERROR(Adopt(AllPasses(episode_)).status());
      RETURN_IF_ERROR(DropItems(episode_.pipelines, std::bind_front(OptCommand, episode_.opt)));
    }
    return found_ ? ConvertToText(Reproducer(found_->reproducer)) : absl::OkStatus();
  }

  // Keeps the first pass that fails, with its input. If none fails, returns the last one's output.
  absl::StatusOr<std::optional<std::string>> RunPassesOneByOne() {
    std::string bitcode = episode_.bitcode;
    for (size_t i = 0; i < episode_.pipelines.size(); ++i) {
      trials_.Say(absl::StrCat("running pass ", i + 1, " of ", episode_.pipelines.size()));
      const std::string& pipeline = episode_.pipelines[i];
      if (Words marking = episode_.attribute_flags[i]; !marking.empty()) {
        marking.insert(marking.begin(), {episode_.opt, "-passes=forceattrs", "-o", "next.bc"});
        ASSIGN_OR_RETURN(const Trial marked, trials_.Try({marking, ".bc", bitcode}, limit()));
        if (marked.exit_code != 0) return std::nullopt;
        ASSIGN_OR_RETURN(bitcode, trials_.Read("next.bc"));
      }
      ASSIGN_OR_RETURN(
          Trial trial,
          trials_.Try({{episode_.opt, "-passes=" + pipeline, "-o", "next.bc"}, ".bc", bitcode},
                      limit()));
      if (trial.exit_code == 0) {
        ASSIGN_OR_RETURN(bitcode, trials_.Read("next.bc"));
        continue;
      }
      if (FailsAsReported(trial, target_))
        Keep({OptCommand(episode_.opt, {pipeline}), ".bc", bitcode}, std::move(trial));
      return std::nullopt;
    }
    return bitcode;
  }

  // Tries the work behind each observation that the failed call asked for.
  absl::Status TryObservations(const std::string& optimised) {
    const auto generate_code = [&](const char* level) {
      return CompileCommand(episode_.compiler.front(),
                            {level, "-fPIC", "-Xclang", "-disable-llvm-passes"});
    };
    for (const std::string& name : episode_.observations) {
      trials_.Say("trying the observation " + name);
      std::vector<Reproducer> candidates;
      if (name.ends_with("Oz") || name.ends_with("O3")) {
        Words command =
            OptCommand(episode_.opt, {absl::StrCat("default<", name.substr(name.size() - 2), ">")});
        candidates.push_back({command, ".bc", episode_.bitcode});
        // The service measures its O3 baselines of C and C++ without these attributes.
        if (name.ends_with("O3")) {
          candidates.push_back({Concatenate(command, {"-force-remove-attribute=minsize",
                                                      "-force-remove-attribute=optsize"}),
                                ".bc", episode_.bitcode});
        }
      } else if (!episode_.compiler.front().empty() &&
                 RE2::FullMatch(name, "ObjectText.*|code_size|IsBuildable|Runtime|validation")) {
        candidates.push_back({generate_code(name.starts_with("ObjectText") ? "-O0" : "-O2"), ".bc",
                              name.ends_with("O0") ? episode_.bitcode : optimised});
      }
      for (const Reproducer& candidate : candidates) {
        if (!found_) RETURN_IF_ERROR(Adopt(candidate).status());
      }
    }
    return absl::OkStatus();
  }

  // Maintainers ask for text. Try it without debug information, then with it, and then with the
  // order of each value's uses, on which a few failures depend.
  absl::Status ConvertToText(const Reproducer& bitcode) {
    trials_.Say("converting the bitcode to text");
    for (const char* flag :
         {"-strip-debug", "-preserve-ll-uselistorder=false", "-preserve-ll-uselistorder"}) {
      ASSIGN_OR_RETURN(
          const Trial written,
          trials_.Try({{episode_.opt, "-S", flag, "-o", "text.ll"}, ".bc", bitcode.input},
                      absl::InfiniteDuration()));
      if (written.exit_code != 0) continue;
      ASSIGN_OR_RETURN(const std::string text, trials_.Read("text.ll"));
      ASSIGN_OR_RETURN(const bool adopted, Adopt({bitcode.command, ".ll", text}));
      if (adopted) break;
    }
    return absl::OkStatus();
  }

  const StockEpisode& episode_;
  const Target& target_;
  const Trials& trials_;
  std::optional<Isolated> found_;
  std::string last_output_;
};

}  // namespace

Reproducer AllPasses(const StockEpisode& episode) {
  return {OptCommand(episode.opt, episode.pipelines), ".bc", episode.bitcode};
}

absl::StatusOr<Isolated> Isolate(const StockEpisode& episode, const Target& target,
                                 const Trials& trials) {
  return Isolator(episode, target, trials).Run();
}

}  // namespace spotter::tasks
