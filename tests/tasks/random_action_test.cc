#include "tasks/check/random_action.h"

#include <random>
#include <set>
#include <string>

#include <google/protobuf/text_format.h>

#include "proto/validate.h"
#include "tests/support/assertions.h"

namespace spotter::test {
namespace {

ActionSpace ParseSpace(const std::string& text) {
  ActionSpace space;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, space.mutable_space())) << text;
  return space;
}

TEST(RandomActionTest, ActionsVaryAndLieInTheirSpace) {
  for (const char* text : {
           "discrete { n: 3 }",
           "named_discrete { name: 'a' name: 'b' }",
           "boolean_value {}",
           "int64_value {}",
           "int64_value { min: 9223372036854775800 }",
           "float_value { max: -1000 }",
           "double_value { min: 0.25 max: 0.5 }",
           "string_value {}",
           "string_value { length_range { min: 40 max: 41 } }",
           "byte_sequence { scalar_range { min: 3 max: 4 } }",
           "bytes_sequence {}",
           "double_sequence { length_range { max: 2 } scalar_range { min: 1 } }",
           "string_sequence {}",
           "byte_box { low { shape: 1 value: '\\200' } high { shape: 1 value: '\\377' } }",
           "int64_box { low { shape: 2 value: [-1, 5] } high { shape: 2 value: [1, 5] } }",
           "float_box { low { shape: 2 value: [-inf, 0] } high { shape: 2 value: [inf, 1] } }",
           "space_list { space { discrete { n: 2 } } space { string_value {} } }",
           "space_dict { space { key: 'a' value { double_value {} } } }",
           "space_union { space { int64_value {} } space { string_value {} } }",
           "space_sequence { space { discrete { n: 2 } } }",
       }) {
    const ActionSpace space = ParseSpace(text);
    std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
    std::set<std::string> seen;
    for (int i = 0; i < 50; ++i) {
      const Event action = Must(tasks::RandomAction(space, random));
      EXPECT_EQ(internal::FindSpaceViolation(action, space.space()), "") << text;
      EXPECT_EQ(internal::FindMalformedTensor(action), "") << text;
      seen.insert(action.SerializeAsString());
    }
    EXPECT_GT(seen.size(), 1) << text;
  }
}

TEST(RandomActionTest, EmptyOpaqueAndHugeSpacesGiveNoAction) {
  for (const char* text : {
           "",
           "discrete { n: 0 }",
           "any_value {}",
           "space_union {}",
           "double_value { min: 1 max: 0 }",
           "string_value { length_range { min: 10000000000 } }",
           "int64_box { low { value: [0, 0] } high { value: 1 } }",
           "space_list { space { discrete { n: 2 } } space { any_value {} } }",
       }) {
    std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
    EXPECT_FALSE(tasks::RandomAction(ParseSpace(text), random)) << text;
  }
}

}  // namespace
}  // namespace spotter::test
