#include "tools/spotter/output/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "base/text.h"

namespace spotter::cli {
namespace {

bool CanRewriteLine() {
  const char* terminal = getenv("TERM");
  return isatty(STDERR_FILENO) && !(terminal && std::string_view(terminal) == "dumb");
}

}  // namespace

ProgressLine::ProgressLine() : enabled_(CanRewriteLine()) {}

void ProgressLine::Show(std::string_view text) {
  if (!enabled_) return;
  // A line that wraps cannot be rewritten.
  winsize window = {};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
  const size_t width = window.ws_col > 2 ? window.ws_col - 2 : 78;
  WriteAll(STDERR_FILENO,
           absl::StrCat("\r\x1b[K", internal::Abbreviate(internal::Printable(text), width)));
  pause_ = internal::Deadline(absl::Milliseconds(100));
}

}  // namespace spotter::cli
