// Early returns for absl::Status. Internal: no installed header includes this one.

#pragma once

#include <utility>

#include "absl/status/status.h"

#define RETURN_IF_ERROR(expression)                                                        \
  do {                                                                                     \
    if (absl::Status macro_status = (expression); !macro_status.ok()) return macro_status; \
  } while (false)

// ASSIGN_OR_RETURN(const int count, Count()) declares `count`, or returns Count()'s error.
#define ASSIGN_OR_RETURN(target, ...) \
  SPOTTER_ASSIGN_OR_RETURN(SPOTTER_CONCAT(macro_result_, __LINE__), target, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define SPOTTER_ASSIGN_OR_RETURN(result, target, ...) \
  auto result = (__VA_ARGS__);                        \
  if (!result.ok()) return result.status();           \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define SPOTTER_CONCAT(a, b) SPOTTER_CONCAT_EXPANDED(a, b)
#define SPOTTER_CONCAT_EXPANDED(a, b) a##b
