#include "supervisor/process/process.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "supervisor/error/errors.h"
#include "supervisor/process/process_tree.h"

namespace spotter {

using internal::Deadline;
using internal::ProcessTree;
using internal::Wake;

struct Process::State {
  ~State() {
    if (!mark.inherited()) tree->Stop(stop_grace);
  }

  internal::ForkMark mark;
  std::unique_ptr<ProcessTree> tree;
  std::string name;
  absl::Duration stop_grace;
};

absl::StatusOr<Process> Process::Start(const ProcessOptions& options) {
  ASSIGN_OR_RETURN(internal::Variables variables, internal::ChildVariables(options.variables));
  ASSIGN_OR_RETURN(std::unique_ptr<ProcessTree> tree,
                   ProcessTree::Start({.command = options.command,
                                       .variables = std::move(variables),
                                       .directory = options.directory}));
  auto state = std::make_unique<State>();
  state->tree = std::move(tree);
  state->name = options.command.front();
  state->stop_grace = options.stop_grace;
  return Process(std::move(state));
}

Process::Process(std::unique_ptr<State> state) : state_(std::move(state)) {}
Process::Process(Process&&) noexcept = default;
Process& Process::operator=(Process&&) noexcept = default;
Process::~Process() = default;

pid_t Process::pid() const { return state_->tree->pid(); }

bool Process::running() const { return !state_->mark.inherited() && !state_->tree->Exit(); }

absl::StatusOr<ProcessExit> Process::Wait(absl::Duration timeout,
                                          const Cancellation* cancellation) {
  if (state_->mark.inherited()) return internal::InheritedError();
  RETURN_IF_ERROR(internal::CheckNotInherited(cancellation));
  const Wake wake = WaitFor(state_->tree->exit_fd(), POLLIN, Deadline(timeout, cancellation));
  if (std::optional<ProcessExit> exit = state_->tree->Exit()) return *std::move(exit);
  return internal::ToStatus(
      wake == Wake::kCancelled
          ? internal::NewError(ServiceError::CALL, ServiceError::CANCELLED,
                               absl::StrCat("the wait for ", state_->name, " was cancelled"))
          : internal::NewError(ServiceError::CALL, ServiceError::TIMED_OUT,
                               absl::StrCat(state_->name, " is still running after ", timeout)));
}

absl::StatusOr<ProcessExit> Process::Stop() {
  if (state_->mark.inherited()) return internal::InheritedError();
  return state_->tree->Stop(state_->stop_grace);
}

}  // namespace spotter
