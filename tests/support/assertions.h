#pragma once

#include <optional>
#include <stdexcept>
#include <utility>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "supervisor/spotter.h"

namespace spotter::test {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

// These end the test, by an exception, if the call did not go as the test needs.
inline void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(std::string(status.message()));
}
template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}
template <typename T>
T Must(std::optional<T> value) {
  if (!value) throw std::runtime_error("there is no value");
  return *std::move(value);
}

inline ServiceError ErrorOf(const absl::Status& status) {
  if (status.ok()) throw std::runtime_error("the call succeeded, but should have failed");
  return GetServiceError(status);
}
template <typename T>
ServiceError ErrorOf(const absl::StatusOr<T>& result) {
  return ErrorOf(result.status());
}

// Matches a ServiceError by its cause and a part of its summary.
MATCHER_P2(Is, cause, text, ServiceError::Cause_Name(cause) + " that says \"" + text + "\"") {
  return arg.cause() == cause && arg.summary().find(text) != std::string::npos;
}

}  // namespace spotter::test
