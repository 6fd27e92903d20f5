#include "service/compiler/source.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <functional>
#include <iterator>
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
#include "proto/status_marks.h"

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

// Adds the headers that `text` asks about with __has_include. No compiler lists the missing ones.
void AddProbedNames(std::string_view text, std::set<Path>& names) {
  static const LazyRE2 probe = {R"(__has_include\w*\s*\(\s*["<]([^">\n]+))", RE2::Latin1};
  for (std::string name; RE2::FindAndConsume(&text, *probe, &name);) names.insert(name);
}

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
  // The root is deep, so that no #include "../../x.h" reaches a directory that others can write to.
  const Path root = source.directory() / "_/_/_/_/_/_/_/_";
  const auto write = [&](const Path& path, std::string_view text) {
    // An absolute path has no ".." left once it is normal.
    const Path place = root / ("/" / path).lexically_normal().relative_path();
    std::error_code error;
    fs::create_directories(place.parent_path(), error);
    if (error) return HostFault("create " + place.parent_path().string(), error.value());
    return source.scratch_.Write(source.copies_.emplace_back(place), text).status();
  };
  for (const auto& [path, text] : internal::HeadersOf(benchmark)) {
    source.mirror_ = root;
    RETURN_IF_ERROR(write(path, text));
  }
  const Path home = source.mirror_.empty() ? "" : Path(source.name_).parent_path();
  RETURN_IF_ERROR(write(home / file_name, source.text_));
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
  // csmith writes platform.info into its working directory.
  ASSIGN_OR_RETURN(
      Outcome outcome,
      Run({{*csmith, "--seed", std::string(seed)}, absl::Minutes(1), directory(), directory()}));
  name_ = absl::StrCat("csmith-", seed, ".c");
  RETURN_IF_ERROR(CheckOutcome("csmith", outcome));
  text_ = std::move(outcome.out);
  return absl::OkStatus();
}

std::string Source::KeyOf(const Benchmark& benchmark) {
  const std::hash<std::string_view> hash;
  std::string key = absl::StrCat(hash(benchmark.program().contents()), " ", benchmark.uri());
  for (const auto& [path, text] : internal::HeadersOf(benchmark))
    absl::StrAppend(&key, " ", hash(path), " ", hash(text));
  return key;
}

absl::Status Source::WatchHeaders(std::string_view rule) {
  if (!may_have_local_headers()) return absl::OkStatus();
  // Where the compiler looks before the system's directories, and the names that it may look for.
  std::set<Path> directories(flags_.include_directories.begin(), flags_.include_directories.end());
  directories.insert(Path(name_).parent_path());
  std::set<Path> names;
  AddProbedNames(text_, names);
  for (const std::string& header : ParseDependencies(rule)) {
    if (header == name_ || header == copy()) continue;
    Watch(header);
    // The compiler prints a header's whole path, so any tail of that path may be its name.
    for (size_t slash = 0; slash != std::string::npos; slash = header.find('/', slash + 1))
      names.insert(Path(header.substr(slash)).relative_path());
    const auto holds_it = [&](const Path& each) {
      return header.starts_with((each / "").string());
    };
    if (header.starts_with("/usr/") && std::ranges::none_of(directories, holds_it)) continue;
    const std::optional<std::string> contents = ReadFile(header);
    if (!contents && (errno == EMFILE || errno == ENFILE))
      return HostFault("read " + header, errno);
    const std::string text = contents.value_or("");
    absl::StrAppend(&key_, " ", std::hash<std::string>()(text));
    AddProbedNames(text, names);
    directories.insert(Path(header).parent_path());
  }
  // A new file in any of these places could take a header's place.
  for (const Path& directory : directories) {
    for (const Path& name : names) Watch(directory / name);
  }
  headers_are_listed_ = true;
  return absl::OkStatus();
}

void Source::Watch(Path path) {
  // A missing directory stands for all of its files, which keeps the list short.
  while (path.has_parent_path() && StateOf(path.parent_path()) == FileState())
    path = path.parent_path();
  FileState& state = watched_[path] = StateOf(path);
  // A file that has changed since Load() may have been read before its change. No real file has a
  // size of -1, so the next reset sees a change and reads the file again.
  if (state.changed_at >= loaded_at_) state.size = -1;
}

bool Source::HeadersHaveChanged() const {
  if (!headers_are_listed_) return may_have_local_headers();
  return std::ranges::any_of(watched_,
                             [](const auto& file) { return StateOf(file.first) != file.second; });
}

Source::FileState Source::StateOf(const std::string& path) {
  struct stat file = {};
  if (stat(path.c_str(), &file) != 0) return {};
  if (S_ISDIR(file.st_mode)) return {.inode = file.st_ino};
  return {file.st_ino, file.st_size, absl::TimeFromTimespec(file.st_ctim)};
}

std::vector<std::string> Source::FlagsWithLanguage() const {
  std::vector<std::string> words = flags_.compile;
  if (Path(name_).extension() != ".c" || language_ != Language::kC)
    words.emplace_back(language_ == Language::kC ? "-xc" : "-xc++");
  return words;
}

std::vector<std::string> Source::Arguments() const {
  std::vector<std::string> words = FlagsWithLanguage();
  words.push_back(name_);
  return words;
}

void Source::AddTo(Command& command) const {
  std::ranges::move(ArgumentsToCompile(), std::back_inserter(command.words));
  std::ranges::copy(copies_, std::back_inserter(command.inputs));
}

std::vector<std::string> Source::ArgumentsToCompile() const {
  if (!mirror_.empty()) return ArgumentsInMirror();
  std::vector<std::string> words = Arguments();
  std::error_code error;
  if (name_.starts_with('/') && Path(name_).filename() == copy().filename() &&
      fs::is_regular_file(name_, error) && ReadFile(name_, text_.size() + 1) == text_) {
    return words;
  }
  words.back() = copy();
  const std::string home = name_.substr(0, name_.rfind('/') + 1);
  // Map the copy's directory to the original's, to keep __FILE__ unchanged. A path with "=" is left
  // out, because GCC and clang split such a flag differently.
  const std::string shown = absl::StrContains(home, '=') ? "" : home;
  words.insert(words.begin(),
               absl::StrCat("-ffile-prefix-map=", copy().parent_path().string(), "/=", shown));
  // Search the original's directory after the benchmark's own, whose order its headers may need.
  if (home.starts_with('/')) words.insert(words.end() - 1, "-I" + home);
  return words;
}

std::vector<std::string> Source::ArgumentsInMirror() const {
  std::vector<std::string> words = {absl::StrCat("-ffile-prefix-map=", mirror_, "=")};
  // A header that has not travelled with the benchmark may still be on this machine.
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
    // The directory must exist even if it holds no header, for #include <../x.h> to work.
    std::error_code error;
    fs::create_directories(mirrored, error);
  }
  words.back() = copy();
  words.insert(words.end() - 1, last_resorts.begin(), last_resorts.end());
  return words;
}

std::string Source::HideCopy(std::string_view text) const {
  if (!mirror_.empty()) return absl::StrReplaceAll(text, {{mirror_, ""}});
  return copies_.empty() ? std::string(text)
                         : absl::StrReplaceAll(text, {{copy().string(), name_}});
}

absl::Status Source::CheckOutcome(std::string_view compiler, const Outcome& outcome) const {
  if (outcome.succeeded()) return absl::OkStatus();
  const std::string said = HideCopy(std::string_view(outcome.err).substr(0, kMaxMessageBytes));
  // Shells and the loader give these codes when they cannot start a program. The compiler has not
  // seen the source, and may work again in a moment, as after an upgrade.
  if (outcome.exit_code == 126 || outcome.exit_code == 127)
    return HostFault(absl::StrCat(compiler, " did not start: ", said));
  constexpr int kFaults[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
  // A driver whose child has crashed may exit with 1, as it does for a bad source.
  static const LazyRE2 crash = {
      R"((?m)^[^\s:][^:\n]*(?::\d+){0,2}: (internal compiler error: .*|error: clang frontend command failed.*))",
      RE2::Latin1};
  std::string headline = absl::StrCat(compiler, " ", outcome.Ending());
  if (outcome.timed_out)
    return absl::DeadlineExceededError(absl::StrCat(kCompilerFaultMark, headline, "\n", said));
  if (RE2::PartialMatch(outcome.err, *crash, &headline) ||
      std::ranges::count(kFaults, outcome.signal) > 0)
    return absl::InternalError(absl::StrCat(kCompilerFaultMark, headline, "\n", said));

  for (const std::string_view line : absl::StrSplit(said, '\n')) {
    if (!absl::StrContainsIgnoreCase(line, "error:")) continue;
    headline = line;
    break;
  }
  return {outcome.exit_code == 1 ? absl::StatusCode::kInvalidArgument : absl::StatusCode::kInternal,
          said.starts_with(headline) ? said : absl::StrCat(headline, "\n", said)};
}

}  // namespace spotter::compiler
