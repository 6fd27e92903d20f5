#include "tasks/reduce/trials.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "base/status_macros.h"
#include "supervisor/error/errors.h"
#include "supervisor/process/keeper/scratch.h"
#include "supervisor/process/paths.h"
#include "supervisor/process/process_tree.h"
#include "tasks/reduce/interesting/signature.h"

namespace spotter::tasks {

Trials::Trials(const ReduceOptions& options, uint64_t memory_limit)
    : options_(options),
      memory_limit_(memory_limit),
      deadline_(options.time, options.cancellation.get()) {}

Trials::~Trials() {
  if (scratch_lock_.valid()) internal::RemoveScratch(scratch_);
}

absl::StatusOr<std::unique_ptr<Trials>> Trials::Create(const ReduceOptions& options,
                                                       uint64_t memory_limit) {
  std::unique_ptr<Trials> trials(new Trials(options, memory_limit));
  ASSIGN_OR_RETURN(trials->variables_, internal::ChildVariables({{"LC_ALL", "C"}}));
  ASSIGN_OR_RETURN(trials->scratch_, internal::ChooseScratchPath(trials->variables_));
  trials->scratch_lock_ = internal::CreateScratch(trials->scratch_, {"source/"});
  if (!trials->scratch_lock_.valid())
    return internal::SystemError(ServiceError::SPAWN, "create " + trials->scratch_, errno);
  trials->variables_["TMPDIR"] = trials->scratch_;
  return trials;
}

absl::StatusOr<Trial> Trials::Run(const std::vector<std::string>& command,
                                  const TrialOptions& options) const {
  constexpr absl::Duration kTick = absl::Milliseconds(200);
  constexpr size_t kMaxOutputBytes = size_t{1} << 20;
  RETURN_IF_ERROR(Write("output", ""));
  const UniqueFd output(open(PathOf("output").c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  internal::Launch launch{.command = command,
                          .variables = options.more_variables,
                          .directory = options.directory.empty() ? scratch_ : options.directory,
                          .stdio_fds = {-1, output.get(), output.get()},
                          .memory_limit = memory_limit_};
  launch.variables.insert(variables_.begin(), variables_.end());
  if (!options.symbolize) launch.variables["LLVM_DISABLE_SYMBOLIZATION"] = "1";
  ASSIGN_OR_RETURN(const auto tree, internal::ProcessTree::Start(launch));

  const internal::Deadline limit(options.limit);
  std::optional<ProcessExit> exit;
  while (!(exit = tree->Exit()) && limit.remaining() > absl::ZeroDuration()) {
    if (deadline_.cancelled())
      return internal::CancelledError(ServiceError::CALL, "the reduction was interrupted");
    if (deadline_.remaining() == absl::ZeroDuration()) {
      return internal::ToStatus(internal::NewError(
          ServiceError::CALL, ServiceError::TIMED_OUT,
          absl::StrCat("the reduction ran out of time after ", options_.time),
          absl::StrCat("Allow it more, with ", internal::OptionName("time"), ".")));
    }
    if (options.on_tick) options.on_tick();
    const absl::Duration slice = std::min({kTick, limit.remaining(), deadline_.remaining()});
    WaitFor(tree->exit_fd(), POLLIN, internal::Deadline(slice));
  }
  Trial trial{.output = ReadFile(PathOf("output"), kMaxOutputBytes).value_or(""),
              .took = limit.elapsed()};
  trial.signature = exit ? CrashSignature(exit->signal, trial.output) : kHangSignature;
  if (exit) trial.exit_code = exit->exit_code.value_or(-1);
  return trial;
}

absl::StatusOr<Trial> Trials::Try(const Reproducer& reproducer, absl::Duration limit) const {
  RETURN_IF_ERROR(Write(reproducer.file_name(), reproducer.input));
  std::vector<std::string> command = reproducer.command;
  command.push_back(reproducer.file_name());
  return Run(command, {limit});
}

std::string Trials::ShortPath() const {
  return absl::StrCat("/proc/", getpid(), "/fd/", scratch_lock_.get());
}

std::string Trials::PathOf(std::string_view name) const {
  return absl::StrCat(scratch_, "/", name);
}

absl::Status Trials::Write(std::string_view name, std::string_view contents) const {
  const UniqueFd file(open(PathOf(name).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (file.valid() && WriteAll(file.get(), contents)) return absl::OkStatus();
  return internal::SystemError(ServiceError::CALL, "write " + PathOf(name), errno);
}

absl::StatusOr<std::string> Trials::Read(std::string_view name) const {
  if (std::optional<std::string> contents = ReadFile(PathOf(name))) return *std::move(contents);
  return internal::SystemError(ServiceError::CALL, "read " + PathOf(name), errno);
}

std::string Trials::Find(const std::string& program) const {
  std::string path = internal::FindProgram(program, variables_);
  return access(path.c_str(), X_OK) == 0 ? path : "";
}

void Trials::Say(std::string_view progress) const {
  if (options_.on_progress) options_.on_progress(progress);
}

}  // namespace spotter::tasks
