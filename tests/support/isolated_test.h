#pragma once

#include <functional>
#include <string>

#include "tests/support/clean_test.h"

namespace spotter::test {

// For hosts with a user, mounts and a network of their own, which has nothing but loopback.
// Only a process with one thread can enter those, and ThreadSanitizer adds another: tag it no_tsan.
class IsolatedTest : public CleanTest {
 protected:
  void SetUp() override;

  static void Isolated(const std::function<void()>& body, uid_t user = 0);
};

}  // namespace spotter::test
