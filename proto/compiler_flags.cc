#include "proto/compiler_flags.h"

#include <algorithm>

#include <re2/re2.h>

#include "absl/strings/str_cat.h"
#include "proto/status_marks.h"

namespace spotter::compiler {
namespace {

// The flags that take a value, in the same word or the next.
constexpr char kValued[] =
    "(-D|-U|-I|-isystem|-iquote|-idirafter|-include|-x|-l|-L|-o|-M[FTQ]|--sysroot=?|--target=?|"
    "-target|--param=?)(.*)";

// Spotter chooses what is built and where it goes, and debug information must change no metric.
constexpr char kDropped[] =
    R"(-[cS]|-MM?D|-MP|-Wp,-MM?D,[^,]*|-Wl,-Map[=,][^,]*|-save-temps(?:=\w+)?|-v|)"
    R"(-g(?:gdb|dwarf-?|z)?\d?|-g(?:no-)?(?:split-dwarf|record-[\w-]+|line-tables-only|)"
    R"(column-info|strict-dwarf)|-f(?:no-)?(?:diagnostics-[\w=-]+|color-diagnostics|)"
    R"(message-length=\d+|max-errors=\d+|error-limit=\d+|show-column|var-tracking[\w-]*|)"
    R"(stack-usage|lto(?:=\w+)?|fat-lto-objects|use-linker-plugin))";

// A -W flag may hold no comma, which rules out the other forms of -Wl, -Wp, and -Wa,.
constexpr char kForCompiler[] =
    R"(-std=[\w+:]+|-ansi|-pedantic(?:-errors)?|-w|-W[\w+=-]+|-Wp(?:,-[DU][^,]+)+|)"
    R"(-Wa,--noexecstack|-pipe|-O(?:[0-3sgz]|fast)?|-nostdinc(?:\+\+)?|)"
    R"(-f(?:file|macro|debug)-prefix-map=.*|-f(?:visibility|cf-protection|fp-contract|)"
    R"(template-depth|constexpr-\w+|trivial-auto-var-init|excess-precision|tls-model|)"
    R"((?:input|exec)-charset|align-\w+|strict-flex-arrays|zero-call-used-regs|abi-version|)"
    R"(pack-struct|patchable-function-entry)(?:=[\w,:-]+)?|)"
    R"(-f(?:no-)?(?:PIC|pic|PIE|pie|plt|builtin(?:-\w+)?|common|exceptions|rtti|coroutines|char8_t|)"
    R"(strict-(?:aliasing|overflow|enums)|wrapv|trapv|(?:un)?signed-(?:char|bitfields)|)"
    R"(freestanding|hosted|permissive|fast-math|math-errno|finite-math-only|signed-zeros|)"
    R"((?:trapping|rounding|associative|reciprocal)-math|unsafe-math-optimizations|)"
    R"(stack-protector(?:-all|-strong)?|stack-clash-protection|stack-check|omit-frame-pointer|)"
    R"((?:function|data)-sections|unroll-loops|(?:asynchronous-)?unwind-tables|gnu89-inline|)"
    R"(ms-extensions|threadsafe-statics|use-cxa-atexit|inline(?:-functions)?|ident|asm|)"
    R"(visibility-inlines-hidden|short-(?:enums|wchar)|delete-null-pointer-checks|)"
    R"(semantic-interposition|sized-deallocation|aligned-new|jump-tables|optimize-sibling-calls|)"
    R"(merge-(?:all-)?constants|openmp-simd|tree-vectorize|(?:slp-)?vectorize|align-\w+))";

// Flags that start with -m select a target's features, except for these, which are refused.
constexpr char kNotOfTheTarget[] = "-m(?:llvm|mlir|odule|thread-model|eabi|ulti).*";
constexpr char kForBoth[] = R"(-m[\w.+=,-]+|-pthread|-f(?:no-)?openmp|-stdlib=lib(?:std)?c\+\+)";

constexpr char kForLinker[] =
    R"(-static(?:-pie|-libgcc|-libstdc\+\+)?|-(?:no-)?pie|-rdynamic|-s|-Wl(?:,(?:-O\d|-[sE]|)"
    R"(--(?:no-)?(?:gc-sections|as-needed|undefined|whole-archive|export-dynamic)|-z,\w+|)"
    R"(--(?:start|end)-group|--sort-common|--strip-all|--(?:hash-style|build-id)(?:=\w+)?|)"
    R"(-B(?:static|dynamic|symbolic(?:-functions)?)|--?rpath[=,][^,@][^,]*))+)";

absl::Status NotAllowed(const std::string& flag) {
  const char* hint =
      "Leave it out. Spotter takes the usual flags of a build, but none that could load a plug-in, "
      "run "
      "another program or write a file.";
  if (RE2::FullMatch(flag, R"((?i)[^-@].*\.(?:c|cc|cpp|cxx))"))
    hint = "Give a program's other source files with --source, or Benchmark.from_files().";
  if (RE2::FullMatch(flag, R"([^-@].*\.(?:a|o|so))")) hint = "Name a library with -L and -l.";
  return absl::InvalidArgumentError(
      absl::StrCat("a benchmark may not have the flag ", flag, kHintMark, hint));
}

}  // namespace

absl::StatusOr<CompilerFlags> CheckFlags(const std::vector<std::string>& words) {
  static const LazyRE2 valued = {kValued, RE2::Latin1};
  static const LazyRE2 dropped = {kDropped};
  static const LazyRE2 for_compiler = {kForCompiler};
  static const LazyRE2 for_both = {kForBoth};
  static const LazyRE2 for_linker = {kForLinker};
  CompilerFlags flags;
  for (size_t i = 0; i < words.size(); ++i) {
    if (RE2::FullMatch(words[i], *dropped)) continue;
    const bool both =
        RE2::FullMatch(words[i], *for_both) && !RE2::FullMatch(words[i], kNotOfTheTarget);
    const bool compile = both || RE2::FullMatch(words[i], *for_compiler);
    const bool link = both || RE2::FullMatch(words[i], *for_linker);
    if (compile) flags.compile.push_back(words[i]);
    if (link) flags.link.push_back(words[i]);
    if (compile || link) continue;

    std::string name;
    std::string value;
    if (!RE2::FullMatch(words[i], *valued, &name, &value)) return NotAllowed(words[i]);
    if (value.empty() && i + 1 < words.size()) value = words[++i];
    // The compiler would read more flags from a file named after "@". After "-", the word might be
    // some other flag, such as -include-pch.
    if (value.empty() || value.starts_with('@') || value.starts_with('-') ||
        value.find('\0') != value.npos)
      return NotAllowed(name + value);

    if (name == "-o" || name.starts_with("-M")) continue;
    if (name.ends_with('=')) name.pop_back();
    if (name == "--target" || name == "-target") {
      // Clang would read more flags from a file in a directory that the target names.
      if (!RE2::FullMatch(value, R"([\w.-]+)")) return NotAllowed("--target=" + value);
      flags.compile.push_back("--target=" + value);
      flags.link.push_back(flags.compile.back());
    } else if (name == "--sysroot" || name == "--param") {
      // The link gets no --sysroot, because clang would run a linker that it found there.
      flags.compile.push_back(absl::StrCat(name, "=", value));
    } else if (name == "-x") {
      if (value != "c" && value != "c++") return NotAllowed(name + value);
      flags.language = value;
    } else if (name == "-l" || name == "-L") {
      flags.link.push_back(name + value);
    } else {
      flags.compile.push_back(name + value);
      if (name == "-include") {
        flags.forced_includes.push_back(value);
      } else if (name != "-D" && name != "-U") {
        flags.include_directories.push_back(value);
      }
    }
  }
  return flags;
}

Language LanguageOf(const std::string& path, std::string_view text, const CompilerFlags& flags) {
  if (!flags.language.empty()) return flags.language == "c" ? Language::kC : Language::kCpp;
  const std::string extension = path.substr(std::min(path.rfind('.'), path.size()));
  if (RE2::FullMatch(extension, R"((?i)\.(?:ll|bc))") || IsBitcode(text)) return Language::kIr;
  if (RE2::FullMatch(extension, R"(\.(?:s|S|sx))")) return Language::kAssembly;
  return RE2::FullMatch(extension, R"(\.(?:C|H|(?i:cc|cp|cpp|cxx|c\+\+|hh|hpp|hxx|ii)))")
             ? Language::kCpp
             : Language::kC;
}

std::vector<std::string> ParseDependencies(std::string_view rule) {
  // Make escapes a space or "#" with a backslash, and doubles "$". A lone backslash joins lines.
  static const LazyRE2 word = {R"(((?:\\[^\n]|[^ \n\\])+))", RE2::Latin1};
  static const LazyRE2 escape = {R"(\\([ \t#])|\$(\$))", RE2::Latin1};
  std::vector<std::string> files;
  bool after_target = false;
  for (std::string file; RE2::FindAndConsume(&rule, *word, &file);) {
    RE2::GlobalReplace(&file, *escape, R"(\1\2)");
    if (after_target) files.push_back(file);
    after_target |= file.ends_with(':');
  }
  return files;
}

}  // namespace spotter::compiler
