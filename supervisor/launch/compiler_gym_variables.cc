#include "supervisor/launch/compiler_gym_variables.h"

#include <filesystem>
#include <string>

#include "supervisor/process/paths.h"

namespace spotter::internal {
namespace {

namespace fs = std::filesystem;

// Returns the directory that holds the package `compiler_gym`, if `file` is in that package.
fs::path RunfilesOf(const fs::path& file) {
  std::error_code error;
  // Bazel's runfiles are links to files elsewhere, so try the path as it is written first.
  for (fs::path path : {fs::absolute(file, error).lexically_normal(), fs::canonical(file, error)}) {
    for (; path.has_relative_path(); path = path.parent_path()) {
      if (path.filename() == "compiler_gym" && fs::is_directory(path / "envs", error) &&
          fs::is_regular_file(file, error))
        return path.parent_path();
    }
  }
  return {};
}

}  // namespace

void AddCompilerGymVariables(Launch& launch) {
  // Without a home CompilerGym uses a fixed name in /tmp, where another user could plant programs.
  const std::string home = ValueOf(launch.variables, "HOME");
  launch.variables.try_emplace("COMPILER_GYM_SITE_DATA", home.empty()
                                                             ? launch.scratch + "/disk"
                                                             : home + "/.local/share/compiler_gym");

  // The service may be any word of the command, after an interpreter or a wrapper.
  for (const std::string& word : launch.command) {
    const bool first = &word == &launch.command.front();
    const fs::path runfiles = RunfilesOf(fs::path(launch.directory) /
                                         (first ? FindProgram(word, launch.variables) : word));
    if (!runfiles.empty()) launch.variables.try_emplace("COMPILER_GYM_RUNFILES", runfiles);
  }
}

}  // namespace spotter::internal
