// One bug must not slide into another while an input is reduced.

#include "tasks/reduce/interesting/signature.h"

#include <csignal>

#include "absl/strings/str_cat.h"
#include "tasks/reduce/bug_report.h"
#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

using tasks::CrashSignature;

// The stack that `opt` prints, with its library loaded at `base`.
std::string OptStack(std::string_view base, std::string_view crashed_at) {
  return absl::StrCat("Stack dump:\n0  libLLVM.so 0x", base,
                      "786 llvm::sys::PrintStackTrace() + 54\n",
                      "1  libc.so.6  0x00007f00000050\n2  libLLVM.so 0x", base, crashed_at, "\n");
}

TEST(SignatureTest, FollowsThePlaceAndNotTheLoadAddress) {
  const std::string signature = CrashSignature(SIGSEGV, OptStack("00007fdab96b8", "4b0"));
  EXPECT_EQ(signature, CrashSignature(SIGSEGV, OptStack("00007f1111111", "4b0")));
  EXPECT_NE(signature, CrashSignature(SIGSEGV, OptStack("00007fdab96b8", "9c4")));
  EXPECT_NE(signature, CrashSignature(SIGABRT, OptStack("00007fdab96b8", "4b0")));
}

TEST(SignatureTest, TellsInternalErrorsApart) {
  const std::string crash = "a.i:3:9: internal compiler error: Segmentation fault\n";
  const std::string signature = CrashSignature(0, "during RTL pass: expand\n" + crash);
  EXPECT_EQ(
      signature,
      CrashSignature(
          0, "during RTL pass: expand\nb.i:1:1: internal compiler error: Segmentation fault"));
  EXPECT_NE(signature, CrashSignature(0, "during GIMPLE pass: fre\n" + crash));
  EXPECT_NE(signature,
            CrashSignature(0, "a.i:1:1: error: expected ';'\nduring RTL pass: expand\n" + crash));
  EXPECT_EQ(CrashSignature(0, "a.i:1:1: error: expected ';'\n"), "");
}

TEST(SignatureTest, TellsBrokenModulesApart) {
  const std::string end = "\nLLVM ERROR: Broken module found, compilation aborted!\n";
  EXPECT_NE(CrashSignature(SIGABRT, "Instruction does not dominate all uses!" + end),
            CrashSignature(SIGABRT, "PHI nodes not grouped at top of basic block!" + end));
}

TEST(BugReportTest, CompilersOutputCannotEndItsBlockOrNameAHome) {
  const std::string text = tasks::MarkdownText({.reproducer = {{"gcc", "-O2"}, ".i", "int a;\n"},
                                                .output = "```\n# title\n/home/ada/a.c \x1b[2J"},
                                               tasks::Anonymizer());
  EXPECT_THAT(text, HasSubstr("````\n```\n# title\n/xxxx/xxx/a.c \\x1b[2J\n````\n"));
}

}  // namespace
}  // namespace spotter::test
