#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "supervisor/placement/place.h"
#include "supervisor/report/witness.h"
#include "tools/spotter/exec/relay.h"
#include "tools/spotter/flags.h"

namespace spotter::cli {

// One running copy of the program that `spotter exec` was given. Destruction kills it.
class Copy {
 public:
  // Without --copies, the program shares the command's standard input, output and terminal.
  static absl::StatusOr<Copy> Start(const Flags& flags, int index, const internal::Placed& placed);

  pid_t pid() const { return tree_->pid(); }

  struct Ending {
    ProcessExit exit;
    // The error is unset if the program exited with 0.
    std::optional<ServiceError> error;
  };

  // Relays the program's output until the program ends. A cancellation stops the program.
  Ending Wait(const Cancellation* cancellation, absl::Duration stop_grace);

 private:
  Copy(std::string name, internal::Witness witness, Relay out, Relay err,
       std::unique_ptr<internal::ProcessTree> tree)
      : name_(std::move(name)),
        witness_(std::move(witness)),
        out_(std::move(out)),
        err_(std::move(err)),
        tree_(std::move(tree)) {}

  // Relays output until the program ends or the deadline passes.
  internal::Wake Carry(const internal::Deadline& deadline);

  std::string name_;
  internal::Witness witness_;
  Relay out_;
  Relay err_;
  std::unique_ptr<internal::ProcessTree> tree_;
};

}  // namespace spotter::cli
