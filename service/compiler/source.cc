#include "service/compiler/source.h"

#include <algorithm>
#include <functional>
#include <set>

#include <re2/re2.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/io.h"
#include "proto/extras.h"
#include "proto/source_uri.h"

namespace spotter::compiler {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kBuiltInDataset = "benchmark://builtin-v0/";
constexpr std::string_view kCsmithDataset = "generator://csmith-v0/";
constexpr std::string_view kDefaultProgram = "sort";
constexpr size_t kMaxMessageBytes = 16384;

constexpr std::pair<std::string_view, std::string_view> kBuiltInPrograms[] = {
#include "service/compiler/programs.inc"
};

absl::Status NoSuchBenchmark(std::string_view uri) {
  std::string names;
  for (const auto& [name, text] : kBuiltInPrograms)
    absl::StrAppend(&names, names.empty() ? "" : ", ", name);
  return absl::InvalidArgumentError(
      absl::StrCat("there is no benchmark ", uri, "\nGive a file of your own, ", kCsmithDataset,
                   "SEED, or ", kBuiltInDataset, " and one of: ", names));
}

Source::Language LanguageOf(const Path& name, std::string_view text, const CompilerFlags& flags) {
  if (!flags.language.empty())
    return flags.language == "c" ? Source::Language::kC : Source::Language::kCpp;
  const std::string extension = name.extension();
  if (RE2::FullMatch(extension, R"((?i)\.(?:ll|bc))") || text.starts_with("BC\xc0\xde"))
    return Source::Language::kIr;
  return RE2::FullMatch(extension, R"(\.(?:C|(?i:cc|cpp|cxx|c\+\+|hh|hpp|hxx|ii)))")
             ? Source::Language::kCpp
             : Source::Language::kC;
}

// Follows #include lines as text, so it may find more headers than a compiler would, or miss one
// that a macro names.
class HeaderScan {
 public:
  explicit HeaderScan(std::vector<std::string> directories)
      : directories_(std::move(directories)) {}

  void Visit(std::string_view text, const Path& directory) {
    static const LazyRE2 include = {R"(#[ \t]*include(?:_next)?[ \t]*["<]([^">\n]+))", RE2::Latin1};
    for (std::string name; RE2::FindAndConsume(&text, *include, &name);) {
      Open(directory / name);
      for (const std::string& other : directories_) Open(Path(other) / name);
    }
  }

  void Open(const Path& path) {
    std::error_code error;
    if (!fs::is_regular_file(path, error) || !seen_.insert(fs::canonical(path, error)).second)
      return;
    const std::string text = ReadFile(path).value_or("");
    Add(text);
    Visit(text, path.parent_path());
  }

  void Add(const std::string& text) { hash_ = hash_ * 31 + std::hash<std::string>()(text); }

  size_t hash() const { return hash_; }

 private:
  const std::vector<std::string> directories_;
  std::set<Path> seen_;
  size_t hash_ = 0;
};

}  // namespace

absl::StatusOr<Source> Source::Load(const Benchmark& benchmark, const Path& working_dir) {
  ASSIGN_OR_RETURN(Scratch scratch, Scratch::Create(working_dir));
  Source source(std::move(scratch));
  RETURN_IF_ERROR(source.Fill(benchmark));
  source.key_ = KeyOf(benchmark);
  source.language_ = LanguageOf(source.name_, source.text_, source.flags_);
  // The object file holds this name. A leading "@" would make it a file of flags.
  std::string file_name = Path(source.name_).filename();
  if (file_name.empty() || file_name == "." || file_name == "..") file_name = "source";
  if (file_name.front() == '@') file_name.front() = '_';
  // Deep, so that no #include "../../x.h" reaches a directory that others can write to.
  const Path root = source.directory() / "_/_/_/_/_/_/_/_";
  const auto write = [&](const Path& path, std::string_view text) {
    // An absolute path has no ".." left once it is normal.
    const Path place = root / ("/" / path).lexically_normal().relative_path();
    std::error_code error;
    fs::create_directories(place.parent_path(), error);
    return source.scratch_.Write(place, text);
  };
  for (const auto& [path, text] : internal::HeadersOf(benchmark)) {
    source.mirror_ = root;
    RETURN_IF_ERROR(write(path, text).status());
  }
  const Path home = source.mirror_.empty() ? "" : Path(source.name_).parent_path();
  ASSIGN_OR_RETURN(source.copy_, write(home / file_name, source.text_));
  return source;
}

absl::Status Source::Fill(const Benchmark& benchmark) {
  std::string_view uri = benchmark.uri();
  if (benchmark.program().has_contents()) {
    const internal::SourceUri parsed = internal::ParseSourceUri(uri);
    ASSIGN_OR_RETURN(flags_, CheckFlags(parsed.flags));
    name_ = parsed.path.starts_with('/') ? parsed.path : "./" + Path(uri).filename().string();
    text_ = benchmark.program().contents();
    return absl::OkStatus();
  }
  if (absl::ConsumePrefix(&uri, kCsmithDataset)) return Generate(uri);
  const bool known = uri == kDefaultBenchmark || absl::ConsumePrefix(&uri, kBuiltInDataset);
  for (const auto& [name, text] : kBuiltInPrograms) {
    if (!known || name != (uri == kDefaultBenchmark ? kDefaultProgram : uri)) continue;
    name_ = absl::StrCat(name, ".c");
    text_ = text;
    return absl::OkStatus();
  }
  return NoSuchBenchmark(benchmark.uri());
}

absl::Status Source::Generate(std::string_view seed) {
  if (!RE2::FullMatch(seed, R"(\d{1,18})"))
    return absl::InvalidArgumentError(
        absl::StrCat("a csmith seed is a whole number, not \"", seed, "\""));
  const std::optional<std::string> csmith = FindProgram("csmith");
  std::error_code error;
  const Path includes =
      fs::canonical(csmith.value_or(""), error).parent_path().parent_path() / "include";
  for (const std::string& name : ListDirectory(includes)) {
    if (name.starts_with("csmith") && fs::exists(includes / name / "csmith.h", error))
      flags_.compile = {"-I" + (includes / name).string()};
  }
  if (!csmith || (flags_.compile.empty() && !fs::exists(includes / "csmith.h", error))) {
    return absl::FailedPreconditionError(
        "csmith or its headers are missing: install the packages csmith and libcsmith-dev");
  }
  // It writes platform.info where it runs.
  ASSIGN_OR_RETURN(
      Outcome outcome,
      Run({{*csmith, "--seed", std::string(seed)}, absl::Minutes(1), directory(), directory()}));
  name_ = absl::StrCat("csmith-", seed, ".c");
  RETURN_IF_ERROR(Judge("csmith", outcome));
  text_ = std::move(outcome.out);
  return absl::OkStatus();
}

std::string Source::KeyOf(const Benchmark& benchmark) {
  const std::string& text = benchmark.program().contents();
  const internal::SourceUri parsed = internal::ParseSourceUri(benchmark.uri());
  const CompilerFlags flags = CheckFlags(parsed.flags).value_or(CompilerFlags());
  HeaderScan headers(flags.include_directories);
  if (const auto carried = internal::HeadersOf(benchmark); !carried.empty()) {
    for (const auto& [path, header] : carried) headers.Add(absl::StrCat(path, "\n", header));
  } else {
    if (!parsed.path.empty()) headers.Visit(text, Path(parsed.path).parent_path());
    for (const std::string& file : flags.forced_includes) headers.Open(file);
  }
  return absl::StrCat(std::hash<std::string>()(text), " ", headers.hash(), " ", benchmark.uri());
}

std::vector<std::string> Source::Arguments() const {
  std::vector<std::string> words = flags_.compile;
  if (Path(name_).extension() != ".c" || language_ != Language::kC)
    words.emplace_back(language_ == Language::kC ? "-xc" : "-xc++");
  words.push_back(name_);
  return words;
}

std::vector<std::string> Source::ArgumentsToCompile() const {
  if (!mirror_.empty()) return ArgumentsInMirror();
  std::vector<std::string> words = Arguments();
  std::error_code error;
  if (name_.starts_with('/') && Path(name_).filename() == copy_.filename() &&
      fs::is_regular_file(name_, error) && ReadFile(name_, text_.size() + 1) == text_) {
    return words;
  }
  words.back() = copy_;
  const std::string home = name_.substr(0, name_.rfind('/') + 1);
  // So that __FILE__ is as it would be. The compilers disagree on a second "=".
  const std::string shown = absl::StrContains(home, '=') ? "" : home;
  words.insert(words.begin(),
               absl::StrCat("-ffile-prefix-map=", copy_.parent_path().string(), "/=", shown));
  // After the benchmark's own directories, which its headers may rely on.
  if (home.starts_with('/')) words.insert(words.end() - 1, "-I" + home);
  return words;
}

std::vector<std::string> Source::ArgumentsInMirror() const {
  std::vector<std::string> words = {absl::StrCat("-ffile-prefix-map=", mirror_, "=")};
  // For a header that has not travelled, as one that a macro names.
  std::vector<std::string> last_resorts = {"-idirafter" + Path(name_).parent_path().string() + "/"};
  for (const std::string& word : Arguments()) {
    std::string flag;
    std::string path;
    if (!RE2::FullMatch(word, "(?s)(-I|-isystem|-iquote|-idirafter|-include)(/.*)", &flag, &path)) {
      words.push_back(word);
      continue;
    }
    const std::string mirrored = mirror_ + Path(path).lexically_normal().string();
    words.push_back(flag + mirrored);
    if (flag == "-include") continue;
    last_resorts.push_back("-idirafter" + path);
    // It may hold no header, and yet be where an #include <../x.h> starts.
    std::error_code error;
    fs::create_directories(mirrored, error);
  }
  words.back() = copy_;
  words.insert(words.end() - 1, last_resorts.begin(), last_resorts.end());
  return words;
}

std::string Source::HideCopy(std::string_view text) const {
  if (!mirror_.empty()) return absl::StrReplaceAll(text, {{mirror_, ""}});
  return copy_.empty() ? std::string(text) : absl::StrReplaceAll(text, {{copy_.string(), name_}});
}

absl::Status Source::Judge(std::string_view compiler, const Outcome& outcome) const {
  if (outcome.succeeded()) return absl::OkStatus();
  const std::string said = HideCopy(std::string_view(outcome.err).substr(0, kMaxMessageBytes));
  std::string headline = absl::StrCat(compiler, " ", outcome.Ending());
  for (const std::string_view line : absl::StrSplit(said, '\n')) {
    if (outcome.timed_out || !absl::StrContainsIgnoreCase(line, "error:")) continue;
    headline = line;
    break;
  }
  const bool refused =
      outcome.exit_code == 1 && !absl::StrContains(said, "internal compiler error");
  const absl::StatusCode code = outcome.timed_out ? absl::StatusCode::kDeadlineExceeded
                                : refused         ? absl::StatusCode::kInvalidArgument
                                                  : absl::StatusCode::kInternal;
  return {code, said.starts_with(headline) ? said : absl::StrCat(headline, "\n", said)};
}

}  // namespace spotter::compiler
