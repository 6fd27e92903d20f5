#include "c_api/error.h"

#include <exception>
#include <new>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "supervisor/error/errors.h"

struct spotter_error {  // NOLINT(readability-identifier-naming)
  explicit spotter_error(spotter::ServiceError error)
      : fields(std::move(error)),
        message(spotter::Render(fields)),
        cause(spotter::ServiceError::Cause_Name(fields.cause())),
        phase(spotter::ServiceError::Phase_Name(fields.phase())) {}

  const spotter::ServiceError fields;
  const std::string message;
  const std::string cause;
  const std::string phase;
};

namespace spotter::c_api {
namespace {

// This error is made at load and never freed, because reporting it must not need memory.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
spotter_error* const out_of_memory = new spotter_error(internal::NewError(
    ServiceError::NO_PHASE, ServiceError::SYSTEM, "the host program has run out of memory",
    "Free some memory or raise the program's limit, and then reset the episode."));

spotter_error* ErrorForException(const char* what) noexcept {
  try {
    return new spotter_error(internal::NewError(
        ServiceError::NO_PHASE, ServiceError::SYSTEM,
        absl::StrCat("Spotter's library threw an exception: ", what), "Close the environment."));
  } catch (...) {
    return out_of_memory;
  }
}

}  // namespace

spotter_error* Guard(absl::FunctionRef<absl::Status()> body) noexcept {
  try {
    const absl::Status status = body();
    return status.ok() ? nullptr : new spotter_error(GetServiceError(status));
  } catch (const std::bad_alloc&) {
    return out_of_memory;
  } catch (const std::exception& exception) {
    return ErrorForException(exception.what());
  } catch (...) {
    return ErrorForException("its type is unknown");
  }
}

}  // namespace spotter::c_api

const char* spotter_error_message(const spotter_error* error) {
  return error ? error->message.c_str() : "";
}

const char* spotter_error_cause(const spotter_error* error) {
  return error ? error->cause.c_str() : "";
}

const char* spotter_error_phase(const spotter_error* error) {
  return error ? error->phase.c_str() : "";
}

const char* spotter_error_summary(const spotter_error* error) {
  return error ? error->fields.summary().c_str() : "";
}

const char* spotter_error_hint(const spotter_error* error) {
  return error ? error->fields.hint().c_str() : "";
}

const char* spotter_error_stack(const spotter_error* error) {
  return error ? error->fields.stack().c_str() : "";
}

const char* spotter_error_stderr_tail(const spotter_error* error) {
  return error ? error->fields.stderr_tail().c_str() : "";
}

const char* spotter_error_signal(const spotter_error* error) {
  return error ? error->fields.signal().c_str() : "";
}

int spotter_error_exit_code(const spotter_error* error) {
  return error && error->fields.has_exit_code() ? error->fields.exit_code() : -1;
}

const char* spotter_error_report(const spotter_error* error) {
  return error ? error->fields.report().c_str() : "";
}

bool spotter_error_retryable(const spotter_error* error) {
  return error && error->fields.retryable();
}

void spotter_error_free(spotter_error* error) {
  if (error != spotter::c_api::out_of_memory) delete error;
}
