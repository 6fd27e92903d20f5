#pragma once

#include <string>
#include <string_view>

namespace spotter::internal {

struct SignalInfo {
  int number;
  std::string_view name;
  // What a shell prints when its child dies this way.
  std::string_view shell_text;
  // Whether the program's own action raises the signal, rather than another process sending it.
  bool is_fault;
};

// Null for a signal that does not usually end a program.
const SignalInfo* FindSignal(int number);

// Returns a name such as "SIGSEGV".
std::string SignalName(int signal);

}  // namespace spotter::internal
