#include "supervisor/env/discovery.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/io.h"
#include "supervisor/guest/fork.h"
#include "supervisor/process/paths.h"

namespace spotter::internal {
namespace {

namespace fs = std::filesystem;

constexpr char kManifestsInPrefix[] = "share/spotter/environments";
constexpr char kEntryPointGroup[] = "[gym_spotter.environments]";
constexpr size_t kMaxManifestBytes = size_t{1} << 20;

// Serves an entry point. The first statement keeps Python from importing the current directory.
constexpr char kServeEntryPoint[] =
    "import sys; sys.path[:] = filter(None, sys.path); "
    "from gym_spotter._entry_point import serve; serve()";

// Guarded by HoldOffFork().
std::optional<PythonInstall>& HostPython() {
  static auto* const python = new std::optional<PythonInstall>;
  return *python;
}

std::vector<std::string> SplitPathList(const char* list) {
  return absl::StrSplit(list ? list : "", ':', absl::SkipEmpty());
}

// Returns "" if the path does not exist.
fs::path RealPath(const fs::path& path) {
  std::error_code error;
  return fs::canonical(path, error);
}

std::vector<std::string> SortedNames(const fs::path& directory) {
  std::vector<std::string> names = ListDirectory(directory);
  std::ranges::sort(names);
  return names;
}

// Reads the layout of a virtual or conda environment, since asking Python takes a process.
PythonInstall FindPythonOnPath() {
  for (const fs::path bin : SplitPathList(getenv("PATH"))) {
    if (!bin.is_absolute() || access((bin / "python3").c_str(), X_OK) != 0) continue;
    PythonInstall python{bin / "python3", SplitPathList(getenv("PYTHONPATH"))};
    const fs::path lib = (bin / "../lib").lexically_normal();
    for (const std::string& name : SortedNames(lib)) {
      if (name.starts_with("python3")) python.path.push_back(lib / name / "site-packages");
    }
    return python;
  }
  return {};
}

// Whether the path has the form PREFIX/lib/python3.X/site-packages, or Debian's dist-packages.
bool IsSiteDirectory(const fs::path& path) {
  return path.filename() == "site-packages" || path.filename() == "dist-packages";
}

PythonInstall ChoosePython() {
  std::optional<PythonInstall> python;
  {
    const auto held = HoldOffFork();
    python = HostPython();
  }
  if (!python) python = FindPythonOnPath();
  // Python puts the current directory on its path unasked, as "" or in full. It is searched only if
  // packages are installed there, or the user has named it in full.
  const fs::path current = RealPath(".");
  const auto is_current = [&](const std::string& entry) {
    return entry.starts_with('/') && RealPath(entry) == current;
  };
  const bool is_named = std::ranges::any_of(SplitPathList(getenv("PYTHONPATH")), is_current);
  std::erase_if(python->path, [&](const std::string& entry) {
    return !entry.starts_with('/') || (is_current(entry) && !is_named && !IsSiteDirectory(entry));
  });
  return *std::move(python);
}

// Returns where pip puts the data files of the packages that it installs in `site`.
fs::path DataPrefixOf(const fs::path& site) {
  // With --target, pip puts the data files beside the packages.
  return IsSiteDirectory(site) ? site.parent_path().parent_path().parent_path() : site;
}

std::vector<Manifest> ReadManifestFile(const fs::path& path, const std::string& python) {
  // A link to a manifest stands for the file itself, whose program is beside it.
  const ManifestOrigin origin{path, RealPath(path).parent_path(), python};
  const auto refuse = [&](std::string why) {
    return std::vector{Manifest::Faulty("", origin, std::move(why))};
  };
  std::error_code error;
  if (!fs::is_regular_file(path, error))
    return refuse(error ? error.message() : "it is not a regular file");
  const std::optional<std::string> text = ReadFile(path, kMaxManifestBytes + 1);
  if (!text) return refuse(ErrnoText(errno));
  if (text->size() > kMaxManifestBytes) return refuse("the file is over 1 MiB");
  return Manifest::Parse(*text, origin);
}

// Returns the name and value of each entry point in Spotter's group.
std::vector<std::pair<std::string, std::string>> ParseEntryPoints(std::string_view text) {
  std::vector<std::pair<std::string, std::string>> found;
  bool in_group = false;
  for (std::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    line = absl::StripAsciiWhitespace(line);
    if (line.starts_with('[')) {
      in_group = line == kEntryPointGroup;
    } else if (in_group && !line.starts_with('#') && !line.starts_with(';')) {
      const std::pair<std::string_view, std::string_view> sides =
          absl::StrSplit(line, absl::MaxSplits('=', 1));
      found.emplace_back(absl::StripAsciiWhitespace(sides.first),
                         absl::StripAsciiWhitespace(sides.second));
    }
  }
  return found;
}

// Gathers the groups, and reads no directory or entry point twice.
class ManifestSearch {
 public:
  explicit ManifestSearch(PythonInstall python) : python_(std::move(python)) {
    for (const std::string& site : python_.path) {
      if (fs::path directory = RealPath(DataPrefixOf(site) / kManifestsInPrefix);
          !directory.empty())
        python_directories_.push_back(std::move(directory));
    }
  }

  void AddSpotterPath(const char* list) {
    for (const std::string& entry : SplitPathList(list)) {
      const auto refuse = [&](std::string why) {
        groups_.push_back(
            {Manifest::Faulty("", {"\"" + entry + "\" in SPOTTER_PATH"}, std::move(why))});
      };
      if (!entry.starts_with('/')) {
        refuse("it is not an absolute path, so it is not searched");
      } else if (access((entry + "/.").c_str(), R_OK) != 0) {
        refuse(ErrnoText(errno));
      } else {
        AddDirectory(entry);
      }
    }
  }

  void AddOwnPrefix() {
    // $SPOTTER_LIBEXEC can name a directory that is no part of a prefix.
    const fs::path helpers = fs::path(HelperPath("")).parent_path();
    if (helpers.string().ends_with("/libexec/spotter"))
      AddDirectory(helpers.parent_path().parent_path() / kManifestsInPrefix);
  }

  void AddPython() {
    for (const fs::path& directory : python_directories_) AddDirectory(directory);
    for (const std::string& site : python_.path) AddEntryPoints(site);
  }

  std::vector<ManifestGroup> TakeGroups() { return std::move(groups_); }

 private:
  // A manifest in another Python's prefix belongs to that Python.
  std::string PythonFor(const fs::path& real) const {
    const fs::path own = real.parent_path().parent_path().parent_path() / "bin/python3";
    const bool has_own = real.string().ends_with(absl::StrCat("/", kManifestsInPrefix)) &&
                         std::ranges::count(python_directories_, real) == 0 &&
                         access(own.c_str(), X_OK) == 0;
    return has_own ? own.string() : python_.executable;
  }

  void AddDirectory(const fs::path& directory) {
    const fs::path real = RealPath(directory);
    if (real.empty() || !seen_directories_.insert(real).second) return;
    const std::string python = PythonFor(real);
    ManifestGroup& group = groups_.emplace_back();
    for (const std::string& name : SortedNames(directory)) {
      // Editors keep their locks and backups in hidden files.
      const std::string extension = absl::AsciiStrToLower(fs::path(name).extension().string());
      if (name.starts_with('.') || (extension != ".json" && extension != ".jsonc")) continue;
      std::ranges::move(ReadManifestFile(directory / name, python), std::back_inserter(group));
    }
  }

  void AddEntryPoints(const fs::path& site) {
    ManifestGroup& group = groups_.emplace_back();
    for (const std::string& name : SortedNames(site)) {
      if (!name.ends_with(".dist-info") && !name.ends_with(".egg-info")) continue;
      const std::string file = site / name / "entry_points.txt";
      for (const auto& [id, value] : ParseEntryPoints(ReadTail(file, kMaxManifestBytes))) {
        // An editable install can leave a second copy of its metadata among its sources.
        if (!seen_entry_points_.emplace(id, value).second) continue;
        const ManifestOrigin origin{absl::StrCat("the entry point \"", id, "\" in ", file), "",
                                    python_.executable};
        group.push_back(
            absl::StrContains(value, ':')
                ? Manifest::ForCommand(id, "Served by " + value,
                                       {"${python}", "-c", kServeEntryPoint, value, site}, origin)
                : Manifest::Faulty(id, origin, "it takes module:Class, not \"" + value + "\""));
      }
    }
  }

  PythonInstall python_;
  // The directories of manifests that belong to `python_`.
  std::vector<fs::path> python_directories_;
  std::set<fs::path> seen_directories_;
  std::set<std::pair<std::string, std::string>> seen_entry_points_;
  std::vector<ManifestGroup> groups_;
};

}  // namespace

void UsePython(PythonInstall python) {
  const auto held = HoldOffFork();
  HostPython() = std::move(python);
}

std::vector<ManifestGroup> DiscoverManifests(const VariableChanges& variables) {
  ManifestSearch search(ChoosePython());
  search.AddSpotterPath(getenv("SPOTTER_PATH"));
  if (const auto given = variables.find("SPOTTER_PATH"); given != variables.end())
    search.AddSpotterPath(given->second.value_or("").c_str());
  search.AddOwnPrefix();
  search.AddPython();
  return search.TakeGroups();
}

}  // namespace spotter::internal
