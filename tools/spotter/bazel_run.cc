#include "tools/spotter/bazel_run.h"

#include <cstdlib>
#include <filesystem>

#include "base/text.h"

namespace spotter::cli {
namespace {

namespace fs = std::filesystem;

// Bazel's variables alone prove nothing, since any descendant of `bazel run` inherits them.
bool StartedByBazel() {
  std::error_code error;
  static const bool started =
      getenv("BUILD_WORKING_DIRECTORY") && getenv("BUILD_WORKSPACE_DIRECTORY") &&
      fs::current_path(error).parent_path().filename() == "spotter.runfiles";
  return started;
}

}  // namespace

std::string OwnCommand() {
  if (!StartedByBazel()) return "spotter";
  const fs::path wrapper = fs::path(getenv("BUILD_WORKSPACE_DIRECTORY")) / "tools/bazel";
  return internal::ShellJoin(
      {wrapper.lexically_proximate(getenv("BUILD_WORKING_DIRECTORY")), "run", "//:spotter", "--"});
}

void ReturnToUserDirectory() {
  std::error_code error;
  if (StartedByBazel()) fs::current_path(getenv("BUILD_WORKING_DIRECTORY"), error);
}

}  // namespace spotter::cli
