#include "service/gcc/options.h"

#include <algorithm>
#include <map>

#include <re2/re2.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace spotter::gcc {
namespace {

// In both lists of flags, -fX stands for -fno-X too, because GCC misreports some defaults and so
// either could be the change.

// The flags that can change what a correct program does. The action space "tested" withholds them.
constexpr char kBreakPrograms[] =
    "-Ofast|-f(?:no-)?(?:"
    // The ABI, or what the program must be linked with.
    "pack-struct.*|short-.*|.*-struct-return|rtti|.*exceptions|threadsafe-statics|nothrow-opt|"
    "inline-atomics|.*parallelize.*|openmp.*|"
    // The program's meaning.
    ".*math.*|cx-.*|excess-precision.*|fp-.*|float-store|signaling-nans|signed-zeros|"
    "single-precision-constant|finite-loops|allow-store-data-races|trapv"
    ")";

// The flags that the action space "safe" omits besides, grouped by what they change.
constexpr char kUnsafe[] =
    "-f(?:no-)?(?:"
    // How the code is linked and loaded.
    "plt|semantic-interposition|section-anchors|"
    // The meaning of a program that the language leaves undefined.
    "wrapv.*|strict-.*|delete-null-pointer-checks|lifetime-dse.*|unconstrained-commons|"
    "trivial-auto-var-init.*|unreachable-traps|stack-reuse.*|assume-sane.*|"
    // The program's hardening.
    "stack-(?:protector|check|clash).*|hard.*|"
    // Only metadata, or other files.
    ".*unwind-tables|var-tracking.*|opt-info|save-optimization-record|profile-.*|"
    "branch-probabilities|vpt|keep-gc-roots-live"
    ")|--param=(?:analyzer|asan|hwasan|tsan|ssp|stack-clash|hard|ggc|lto|openacc|lazy-modules|"
    "use-after-scope|hash-table|.*debug|.*vartrack|.*interference-size|min-nondebug|use-canonical|"
    "min-pagesize|cxx-).*";

std::vector<std::string> WithPrefix(std::string_view prefix, std::string_view values) {
  std::vector<std::string> flags;
  for (const std::string_view value : absl::StrSplit(values, '|'))
    flags.push_back(absl::StrCat(prefix, value));
  return flags;
}

// CompilerGym gives a few options other values than GCC's help lists. This makes the same changes.
Option Adjusted(Option option) {
  if (option.name == "-fpack-struct") option.flags = WithPrefix("-fpack-struct=", "1|2|4|8|16");
  if (option.name.starts_with("-falign-") || option.name.starts_with("-fstack-protector-"))
    option.flags = {option.name};
  return option;
}

}  // namespace

std::string Option::Flag(int64_t choice) const {
  return flags.empty() ? absl::StrCat(name, "=", least + choice) : flags[choice];
}

std::vector<Option> ParseOptions(std::string_view help) {
  const RE2 entry(R"(\s+(-\S+)\s*(.*))");
  const RE2 level(R"(-O([a-z]+|<number>))");
  const RE2 toggle(R"(-f(?:no-)?([\w+-]+))");
  const RE2 list(R"(([\w=-]+)=\[([\w|-]+)\])");
  const RE2 range(R"(([\w=-]+)=<(-?\d+),(\d+)>)");
  const RE2 unbounded(R"((--param=[\w-]+)=|(-f[\w-]+)=<number>)");
  const RE2 number(R"(-?\d+\s*)");

  // A later line replaces an earlier one, because it is more specific: -fX=<number> follows -fX.
  std::map<std::string, Option> options;
  for (const std::string_view line : absl::StrSplit(help, '\n')) {
    std::string word;
    std::string usual;
    std::string text;
    Option option;
    if (!RE2::FullMatch(line, entry, &word, &usual) || word.starts_with("-flive-patching"))
      continue;
    if (RE2::FullMatch(word, level, &text)) {
      option = options["-O"];
      option.name = "-O";
      for (std::string& flag : WithPrefix("-O", text == "<number>" ? "0|1|2|3" : text))
        option.flags.push_back(std::move(flag));
    } else if (RE2::FullMatch(word, toggle, &text)) {
      if (text == "handle-exceptions") text = "exceptions";
      option = {"-f" + text, {"-f" + text, "-fno-" + text}};
    } else if (RE2::FullMatch(word, list, &option.name, &text)) {
      option.flags = WithPrefix(option.name + "=", text);
    } else if (RE2::FullMatch(word, range, &option.name, &option.least, &option.most)) {
      option.least = std::max<int64_t>(option.least, 0);
    } else if (RE2::FullMatch(word, unbounded, &option.name, &text) &&
               (!text.empty() || RE2::FullMatch(usual, number))) {
      option.name += text;
      option.most = INT32_MAX;
    } else {
      continue;
    }
    options[option.name] = Adjusted(option);
  }
  // GCC 9 prints its parameters in a form of its own, and may break an entry into two lines.
  const RE2 old_parameter(R"(([\w-]+)\s+default\s+-?\d+\s+minimum\s+(-?\d+)\s+maximum\s+(\d+))");
  for (Option option;
       RE2::FindAndConsume(&help, old_parameter, &option.name, &option.least, &option.most);) {
    option.name.insert(0, "--param=");
    option.least = std::max<int64_t>(option.least, 0);
    // A maximum of 0 means that there is none.
    if (option.most == 0) option.most = INT32_MAX;
    options[option.name] = option;
  }
  std::vector<Option> sorted;
  sorted.reserve(options.size());
  for (auto& [name, option] : options) sorted.push_back(std::move(option));
  return sorted;
}

std::vector<std::string> FlagsOf(const std::vector<Option>& options, const Choices& choices) {
  std::vector<std::string> flags;
  for (size_t i = 0; i < options.size(); ++i) {
    if (choices[i] >= 0) flags.push_back(options[i].Flag(choices[i]));
  }
  return flags;
}

void Move::ApplyTo(const std::vector<Option>& options, Choices& choices) const {
  int64_t& choice = choices[option];
  choice = relative ? std::clamp<int64_t>(choice + amount, -1, options[option].size() - 1) : amount;
}

std::vector<Move> ListMoves(const std::vector<Option>& options) {
  const RE2 unsafe(kUnsafe);
  const RE2 breaks_programs(kBreakPrograms);
  std::vector<Move> moves;
  const auto add = [&](Move move, const std::string& flag) {
    move.breaks_programs = RE2::FullMatch(flag, breaks_programs);
    move.safe = !move.breaks_programs && !RE2::FullMatch(flag, unsafe);
    moves.push_back(std::move(move));
  };
  for (size_t i = 0; i < options.size(); ++i) {
    const Option& option = options[i];
    if (option.size() < 10) {
      for (int64_t choice = 0; choice < option.size(); ++choice) {
        const std::string flag = option.Flag(choice);
        add({flag, i, choice}, flag);
      }
      continue;
    }
    for (int64_t step = 1; step == 1 || (step <= 1000 && option.size() >= 5 * step); step *= 10) {
      for (const int64_t amount : {step, -step}) {
        add({absl::StrCat(option.name, amount > 0 ? "[+" : "[", amount, "]"), i, amount,
             /*relative=*/true},
            option.name);
      }
    }
  }
  return moves;
}

}  // namespace spotter::gcc
