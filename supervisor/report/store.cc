#include "supervisor/report/store.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <tuple>
#include <utility>

#include <google/protobuf/json/json.h>
#include <re2/re2.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "base/io.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "base/unique_fd.h"
#include "supervisor/error/errors.h"
#include "supervisor/report/stack_text.h"

namespace spotter::internal {
namespace {

namespace fs = std::filesystem;

constexpr char kFileName[] = "report.json";
// This file holds the report's FailureKey(), so that pruning does not have to parse reports.
constexpr char kKeyFileName[] = "failure";
constexpr char kDraftPrefix[] = ".draft-";

absl::Status MakePrivateDirectories(const fs::path& path) {
  const auto make = [&] { return mkdir(path.c_str(), 0700) == 0 || errno == EEXIST; };
  if (make()) return absl::OkStatus();
  if (errno == ENOENT && path.has_relative_path()) {
    RETURN_IF_ERROR(MakePrivateDirectories(path.parent_path()));
    if (make()) return absl::OkStatus();
  }
  return absl::ErrnoToStatus(errno, path.string());
}

// An id is the time and the process id. A process's later reports also get a counter.
std::string NewId(absl::Time now) {
  static std::atomic<int> count = 0;
  const int number = count++;
  return absl::StrCat(absl::FormatTime("%Y%m%d-%H%M%S-", now, absl::UTCTimeZone()), getpid(),
                      number == 0 ? "" : absl::StrCat("-", number));
}

absl::Status WriteNew(const fs::path& path, std::string_view bytes, bool durably) {
  // Writing past this limit would send the host SIGXFSZ.
  if (rlimit limit = {}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes.size() > limit.rlim_cur) {
    return absl::ErrnoToStatus(EFBIG, path.string());
  }
  const UniqueFd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (file.valid() && WriteAll(file.get(), bytes) && (!durably || fdatasync(file.get()) == 0))
    return absl::OkStatus();
  return absl::ErrnoToStatus(errno, path.string());
}

void Prune(const fs::path& store, const std::string& spared, StoreLimits limits) {
  std::error_code error;
  size_t count = 0;
  uintmax_t bytes = 0;
  std::map<std::string, size_t> repeats;
  for (const std::string& id : ListReportIds()) {
    if (++repeats[ReadFile(store / id / kKeyFileName).value_or(id)] > limits.per_failure &&
        id != spared) {
      fs::remove_all(store / id, error);
      continue;
    }
    const uintmax_t size = fs::file_size(store / id / kFileName, error);
    if (!error) bytes += size;
    if ((++count > limits.count || bytes > limits.bytes) && id != spared)
      fs::remove_all(store / id, error);
  }
  // Remove old drafts, which are left when a host is killed while it writes a report.
  for (const std::string& name : ListDirectory(store)) {
    if (!name.starts_with(kDraftPrefix)) continue;
    const fs::file_time_type written = fs::last_write_time(store / name, error);
    if (!error && fs::file_time_type::clock::now() - written > std::chrono::hours(1))
      fs::remove_all(store / name, error);
  }
}

absl::StatusOr<fs::path> Locate(const std::string& name) {
  const std::vector<std::string> ids = ListReportIds();
  if (name.empty() && ids.empty())
    return UsageError("there are no crash reports in " + StoreDirectory());
  if (name.empty() || std::ranges::count(ids, name) > 0) {
    return fs::path(StoreDirectory()) / (name.empty() ? ids.front() : name) / kFileName;
  }
  std::error_code error;
  if (fs::is_directory(name, error)) return fs::path(name) / kFileName;
  if (fs::exists(name, error)) return name;
  return UsageError(absl::StrCat("there is no crash report named \"", name, "\""),
                    "`spotter crashes` lists yours. A path works too.");
}

}  // namespace

std::string StoreDirectory() {
  // The XDG specification says to ignore a relative path.
  if (const char* state = getenv("XDG_STATE_HOME"); state && *state == '/')
    return fs::path(state) / "spotter/crashes";
  if (const char* home = getenv("HOME"); home && *home == '/')
    return fs::path(home) / ".local/state/spotter/crashes";
  return "";
}

absl::StatusOr<std::string> SaveReport(CrashReport report, StoreLimits limits) {
  const fs::path store = StoreDirectory();
  if (store.empty()) return absl::FailedPreconditionError("neither XDG_STATE_HOME nor HOME is set");
  const absl::Time now = absl::FromChrono(std::chrono::system_clock::now());
  report.set_format_version(kReportFormatVersion);
  report.set_id(NewId(now));
  report.set_time(absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", now, absl::UTCTimeZone()));
  std::string json;
  google::protobuf::json::PrintOptions options;
  options.add_whitespace = true;
  options.preserve_proto_field_names = true;
  RETURN_IF_ERROR(google::protobuf::json::MessageToJsonString(report, &json, options));

  RETURN_IF_ERROR(MakePrivateDirectories(store));
  std::string draft = store / absl::StrCat(kDraftPrefix, "XXXXXX");
  if (!mkdtemp(draft.data())) return absl::ErrnoToStatus(errno, store.string());
  std::error_code error;
  const absl::Cleanup discard = [&] { fs::remove_all(draft, error); };
  RETURN_IF_ERROR(WriteNew(fs::path(draft) / kFileName, json, /*durably=*/true));
  // The key is only a hint for pruning, so it is not worth an fdatasync().
  RETURN_IF_ERROR(
      WriteNew(fs::path(draft) / kKeyFileName, FailureKey(report.error()), /*durably=*/false));
  std::string directory = store / report.id();
  if (rename(draft.c_str(), directory.c_str()) != 0) {
    // A host in another container can have the same process id. The next id has a higher counter.
    if (errno == ENOTEMPTY || errno == EEXIST) return SaveReport(std::move(report), limits);
    return absl::ErrnoToStatus(errno, directory);
  }
  Prune(store, report.id(), limits);
  return directory;
}

std::vector<std::string> ListReportIds() {
  const RE2 pattern(R"((\d{8}-\d{6})-\d+(?:-(\d+))?)");
  const fs::path store = StoreDirectory();
  std::vector<std::tuple<std::string, fs::file_time_type, size_t, std::string>> reports;
  for (const std::string& name : ListDirectory(store)) {
    std::string second;
    std::error_code error;
    if (RE2::FullMatch(name, pattern, &second)) {
      reports.emplace_back(second, fs::last_write_time(store / name, error), name.size(), name);
    }
  }
  std::ranges::sort(reports, std::greater());
  std::vector<std::string> ids;
  ids.reserve(reports.size());
  for (const auto& report : reports) ids.push_back(std::get<3>(report));
  return ids;
}

absl::StatusOr<LoadedReport> LoadReport(const std::string& name) {
  ASSIGN_OR_RETURN(const fs::path path, Locate(name));
  // Protobuf cannot parse more than 2 GiB.
  const std::optional<std::string> json = ReadFile(path, INT32_MAX);
  if (!json) return UsageError(absl::StrCat("cannot read ", path.string(), ": ", ErrnoText(errno)));
  absl::StatusOr<CrashReport> report = ParseReport(*json);
  if (!report.ok())
    return UsageError(absl::StrCat(path.string(), " ", Abbreviate(report.status().message(), 300)));

  // Resolve symbolic links, so that a link from the store to a foreign report is not trusted.
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  const bool own = fs::equivalent(real.parent_path().parent_path(), StoreDirectory(), error);
  return LoadedReport{*std::move(report), path, own};
}

absl::StatusOr<CrashReport> ParseReport(std::string_view json) {
  if (json.starts_with("\xff\xfe") || json.starts_with("\xfe\xff")) {
    return absl::DataLossError("has been saved as UTF-16, and must be UTF-8");
  }
  json = absl::StripPrefix(json, "\xef\xbb\xbf");
  // Find the version without parsing, because a newer format may have changed everything else.
  int version = 0;
  if (RE2::PartialMatch(json, R"re("format_version"\s*:\s*(\d{1,9}))re", &version) &&
      version > kReportFormatVersion) {
    return absl::DataLossError(absl::StrCat("has format version ", version,
                                            ", and this Spotter reads up to ", kReportFormatVersion,
                                            ". Update Spotter"));
  }
  CrashReport report;
  google::protobuf::json::ParseOptions options;
  options.ignore_unknown_fields = true;
  if (const absl::Status parsed =
          google::protobuf::json::JsonStringToMessage(json, &report, options);
      !parsed.ok()) {
    return absl::DataLossError(absl::StrCat("is truncated or damaged (", parsed.message(), ")"));
  }
  if (report.format_version() < 1 || report.format_version() > kReportFormatVersion ||
      !report.has_error()) {
    return absl::DataLossError("is not a crash report that this Spotter can read");
  }
  return report;
}

}  // namespace spotter::internal
