#include "supervisor/env/spares.h"

#include <memory>

#include "base/status_macros.h"
#include "supervisor/env/environment_impl.h"
#include "supervisor/error/errors.h"

namespace spotter {

struct WarmSpares::State {
  ~State() { launcher->StopSpares(); }

  const std::shared_ptr<internal::Launcher> launcher;
  const internal::ForkMark mark;
};

absl::StatusOr<WarmSpares> WarmSpares::Create(const EnvironmentSpec& spec, int count,
                                              const ServiceOptions& options) {
  ASSIGN_OR_RETURN(auto launcher, internal::Launcher::Create(spec, options));
  WarmSpares spares(new State{launcher});
  RETURN_IF_ERROR(launcher->KeepSpares(count));
  return spares;
}

WarmSpares::WarmSpares(State* state) : state_(state) {}
WarmSpares::WarmSpares(WarmSpares&&) noexcept = default;
WarmSpares& WarmSpares::operator=(WarmSpares&&) noexcept = default;
WarmSpares::~WarmSpares() = default;

absl::StatusOr<Environment> WarmSpares::Make(const EpisodeOptions& episodes) {
  if (state_->mark.inherited()) return internal::InheritedError();
  return internal::EnvironmentImpl::Start(state_->launcher, episodes);
}

int WarmSpares::Await() { return state_->mark.inherited() ? 0 : state_->launcher->AwaitSpares(); }

}  // namespace spotter
