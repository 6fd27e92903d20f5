#include "supervisor/model/action_table.h"

#include <gtest/gtest.h>

namespace spotter::internal {
namespace {

// Released programs rely on this: only the service knows whether it takes a number for its box.
TEST(ActionTableTest, SendsAnIntegerToAServiceWhoseActionsAreABox) {
  ActionSpace space;
  space.mutable_space()->mutable_int64_box();
  const absl::StatusOr<Event> sent = ActionTable(space).Resolve(3);
  ASSERT_TRUE(sent.ok()) << sent.status();
  EXPECT_EQ(sent->int64_value(), 3);
}

}  // namespace
}  // namespace spotter::internal
