#include "tasks/headers.h"

#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>
#include <set>

#include <re2/re2.h>

#include "absl/strings/match.h"
#include "base/io.h"
#include "base/status_macros.h"
#include "base/unique_fd.h"
#include "proto/compiler_flags.h"
#include "proto/extras.h"
#include "proto/source_uri.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/log.h"
#include "supervisor/process/paths.h"
#include "supervisor/process/process_tree.h"

namespace spotter::tasks {
namespace {

// Runs the command with `source` as its input. Returns the dependencies that it printed.
absl::StatusOr<std::vector<std::string>> ListDependencies(internal::Launch launch,
                                                          const std::string& source) {
  const UniqueFd input(memfd_create("source", MFD_CLOEXEC));
  const UniqueFd output(memfd_create("dependencies", MFD_CLOEXEC));
  if (!output.valid() || !WriteAll(input.get(), source) || lseek(input.get(), 0, SEEK_SET) != 0)
    return internal::SystemError(ServiceError::SPAWN, "copy the benchmark", errno);
  launch.stdio_fds = {input.get(), output.get(), -1};
  ASSIGN_OR_RETURN(const auto tree, internal::ProcessTree::Start(launch));
  if (WaitFor(tree->exit_fd(), POLLIN, internal::Deadline(absl::Minutes(1))) ==
      internal::Wake::kCancelled)
    return internal::CancelledError(ServiceError::CALL, "the search for headers was cancelled");
  return compiler::ParseDependencies(
      ReadFile("/proc/self/fd/" + std::to_string(output.get())).value_or(""));
}

}  // namespace

absl::StatusOr<Benchmark> WithHeaders(Benchmark benchmark) {
  const std::string& source = benchmark.program().contents();
  const internal::SourceUri uri = internal::ParseSourceUri(benchmark.uri());
  const compiler::CompilerFlags flags =
      compiler::CheckFlags(uri.flags).value_or(compiler::CompilerFlags());
  const compiler::Language language = compiler::LanguageOf(uri.path, source, flags);
  if (uri.path.empty() || language == compiler::Language::kIr ||
      !internal::HeadersOf(benchmark).empty() ||
      (!absl::StrContains(source, "include") && flags.forced_includes.empty()))
    return benchmark;

  // The file may have changed since it was read, so the compiler gets the benchmark's own bytes.
  const std::filesystem::path home = std::filesystem::path(uri.path).parent_path();
  internal::Launch launch{.command = {"", "-MM", "-MG", "-Os",
                                      language == compiler::Language::kC ? "-xc" : "-xc++", "-"}};
  if (std::error_code error; is_directory(home, error)) launch.directory = home;
  ASSIGN_OR_RETURN(launch.variables, internal::ChildVariables({}));
  // -MM leaves out the headers of system directories, so the benchmark's become ordinary ones.
  std::vector<std::string> searched_last;
  for (std::string flag : flags.compile)
    (RE2::Replace(&flag, "^-isystem|^-idirafter", "-I") ? searched_last : launch.command)
        .push_back(flag);
  launch.command.insert(launch.command.end(), searched_last.begin(), searched_last.end());

  // Each compiler may take other branches of an #if, and either may compile the benchmark later.
  std::set<std::string> paths;
  bool asked = false;
  for (const char* name : {"gcc", "clang"}) {
    launch.command.front() = internal::FindProgram(name, launch.variables);
    if (launch.command.front().empty()) continue;
    asked = true;
    ASSIGN_OR_RETURN(const std::vector<std::string> listed, ListDependencies(launch, source));
    for (const std::string& path : listed) paths.insert((home / path).lexically_normal());
  }
  if (!asked)
    internal::Log(LogLevel::kWarning, "neither gcc nor clang is on PATH, so " + uri.path +
                                          " travels without its headers");
  for (const std::string& path : paths) {
    if (const std::optional<std::string> text = ReadFile(path))
      internal::AddHeader(benchmark, path, *text);
  }
  return benchmark;
}

}  // namespace spotter::tasks
