// Usage: PROGRAM [GTEST_FLAG...] [FILE]
// Runs the tests, or only those that were written in FILE.

#include <string>
#include <string_view>

#include <gmock/gmock.h>

int main(int argc, char** argv) {
  ::testing::InitGoogleMock(&argc, argv);
  const ::testing::UnitTest& all = *::testing::UnitTest::GetInstance();
  std::string filter = GTEST_FLAG_GET(filter);
  // The patterns after a "-" are those to leave out.
  if (filter.find('-') == filter.npos) filter += '-';
  for (int i = 0; argc > 1 && i < all.total_test_suite_count(); ++i) {
    const ::testing::TestSuite& suite = *all.GetTestSuite(i);
    if (!std::string_view(suite.GetTestInfo(0)->file()).ends_with(argv[1]))
      filter += std::string(":") + suite.name() + ".*";
  }
  GTEST_FLAG_SET(filter, filter);
  const int status = RUN_ALL_TESTS();
  // A mistaken FILE must not pass for a success.
  return all.test_to_run_count() > 0 ? status : 1;
}
