#include "proto/compiler_flags.h"

#include <algorithm>

#include <re2/re2.h>

#include "absl/strings/str_cat.h"

namespace spotter::compiler {
namespace {

// The flags that take a value, in the same word or the next.
constexpr char kValued[] = "(-D|-U|-I|-isystem|-iquote|-idirafter|-include|-x|-l|-L)(.*)";

// The flags that stand alone. A -W flag may hold no comma, which rules out -Wl, -Wp, and -Wa,.
constexpr char kPlain[] =
    R"(-std=[\w+:]+|-stdlib=lib(?:std)?c\+\+|-ansi|-pedantic(?:-errors)?|-w|-W[\w+=-]+|-pipe|)"
    R"(-O(?:[0-3sgz]|fast)?|-g(?:gdb)?[0-3]?|-gdwarf(?:-\d)?|-pthread|-nostdinc(?:\+\+)?|)"
    R"(-m(?:arch|tune|cpu|fpmath|cmodel)=[\w.+-]+|-m(?:32|64)|-m(?:no-)?(?:sse[\d.a]*|ssse3|mmx|)"
    R"(avx\w*|fma|bmi2?|popcnt|lzcnt|aes|sha|pclmul|f16c|crc32|movbe|cx16|red-zone|)"
    R"(omit-leaf-frame-pointer)|-f(?:file|macro|debug)-prefix-map=.*|)"
    R"(-f(?:visibility|cf-protection|fp-contract|template-depth|constexpr-\w+)(?:=\w+)?|)"
    R"(-f(?:no-)?(?:PIC|pic|PIE|pie|plt|builtin(?:-\w+)?|common|exceptions|rtti|coroutines|char8_t|)"
    R"(strict-(?:aliasing|overflow)|wrapv|trapv|(?:un)?signed-char|freestanding|permissive|openmp|)"
    R"(fast-math|math-errno|(?:trapping|rounding)-math|stack-protector(?:-all|-strong)?|)"
    R"(stack-clash-protection|omit-frame-pointer|(?:function|data)-sections|unroll-loops|)"
    R"((?:asynchronous-)?unwind-tables|gnu89-inline|ms-extensions|threadsafe-statics|inline|)"
    R"(visibility-inlines-hidden|short-enums|delete-null-pointer-checks|semantic-interposition|)"
    R"(sized-deallocation|jump-tables|optimize-sibling-calls|tree-vectorize))";

absl::Status NotAllowed(const std::string& flag) {
  return absl::InvalidArgumentError(
      absl::StrCat("a benchmark may not have the flag ", flag,
                   "\nAllowed: -D -U -I -isystem -iquote -idirafter -include, -x c or c++, -std=, "
                   "-l -L, -W -O -g, "
                   "-march= and instruction sets, and the common -f flags of code generation."));
}

}  // namespace

absl::StatusOr<CompilerFlags> CheckFlags(const std::vector<std::string>& words) {
  static const LazyRE2 valued = {kValued, RE2::Latin1};
  static const LazyRE2 plain = {kPlain};
  CompilerFlags flags;
  for (size_t i = 0; i < words.size(); ++i) {
    std::string name;
    std::string value;
    if (RE2::FullMatch(words[i], *plain)) {
      flags.compile.push_back(words[i]);
      if (RE2::FullMatch(words[i], "-pthread|-m32|-fopenmp|-stdlib=.*"))
        flags.link.push_back(words[i]);
      continue;
    }
    if (!RE2::FullMatch(words[i], *valued, &name, &value)) return NotAllowed(words[i]);
    if (value.empty() && i + 1 < words.size()) value = words[++i];
    // The compiler would read more flags from a file named after "@". After "-", the word might be
    // some other flag, such as -include-pch.
    if (value.empty() || value.starts_with('@') || value.starts_with('-') ||
        value.find('\0') != value.npos)
      return NotAllowed(name + value);

    if (name == "-x") {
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
  if (RE2::FullMatch(extension, R"((?i)\.(?:ll|bc))") || text.starts_with("BC\xc0\xde"))
    return Language::kIr;
  return RE2::FullMatch(extension, R"(\.(?:C|(?i:cc|cpp|cxx|c\+\+|hh|hpp|hxx|ii)))")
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
