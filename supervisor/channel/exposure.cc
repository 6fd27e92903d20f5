#include "supervisor/channel/exposure.h"

#include <re2/re2.h>

#include "absl/strings/str_format.h"

namespace spotter::internal {

bool ListensBeyondLoopback(std::string_view table, int port) {
  // Addresses are little-endian words in hexadecimal, and state 0A is "listening".
  const RE2 listener(absl::StrFormat(R"(: ([0-9A-F]+):%04X [0-9A-F:]+ 0A )", port));
  const RE2 loopback("(?:0{16}FFFF0000)?[0-9A-F]{6}7F|0{24}01000000");
  for (std::string_view address; RE2::FindAndConsume(&table, listener, &address);) {
    if (!RE2::FullMatch(address, loopback)) return true;
  }
  return false;
}

}  // namespace spotter::internal
