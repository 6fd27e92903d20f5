// Keeps the library out of a service's own children, where it could break a sanitizer build or a
// program for another C library.
//
// Each process takes our variables out of its environment as it loads. They are put back only for
// a program that is handed the working directory in an argument: the next in a chain of wrappers.

#include <alloca.h>
#include <spawn.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "supervisor/report/capture/capture.h"

namespace spotter::capture {
namespace {

// The entry that the host prepended to a variable whose value is a colon-separated list.
struct Addition {
  const char* name;
  Text entry;
};

constinit std::array<Addition, 6> additions = {{{kDirectoryVariable},
                                                {kDebuggerVariable},
                                                {"LD_PRELOAD"},
                                                {"ASAN_OPTIONS"},
                                                {"LD_LIBRARY_PATH"},
                                                {kConfineVariable}}};
constinit Addition& directory = additions[0];
constinit Addition& debugger = additions[1];
constinit Addition& preload = additions[2];
constinit Addition& asan = additions[3];
constinit Addition& library_path = additions[4];
constinit Addition& confine = additions[5];

// Returns the value if `variable` is `name`=VALUE, and otherwise null.
char* ValueIn(char* variable, const char* name) {
  const size_t size = std::strlen(name);
  return std::strncmp(variable, name, size) == 0 && variable[size] == '=' ? variable + size + 1
                                                                          : nullptr;
}

// Moves the variable's first entry into `addition`. It edits `environ` in place, because bash
// replaces setenv() and reads the array that was passed to main().
void TakeAddition(Addition& addition, const char* only_if_it_holds = "") {
  for (char** slot = environ; *slot; ++slot) {
    char* value = ValueIn(*slot, addition.name);
    if (!value) continue;
    const size_t size = std::strcspn(value, ":");
    if (!std::strstr(Text().Add(value, size).c_str(), only_if_it_holds)) return;
    addition.entry.Add(value, size);
    if (value[size] == '\0') {
      for (; *slot; ++slot) slot[0] = slot[1];
    } else {
      // Edit a copy, because a sanitizer reads the original string through /proc/self/environ.
      char* rest = strdup(*slot);
      std::memmove(ValueIn(rest, addition.name), value + size + 1, std::strlen(value + size));
      *slot = rest;
    }
    return;
  }
}

// Whether `argument`, which may be a shell command, names the directory rather than a file in it.
bool MentionsDirectory(const char* argument) {
  const size_t size = directory.entry.size();
  for (const char* at = argument; size > 0 && (at = std::strstr(at, directory.entry.c_str()));
       ++at) {
    if (at[size] != '/') return true;
  }
  return false;
}

bool IsNextWrapper(char* const* argv) {
  while (argv && *argv && !MentionsDirectory(*argv)) ++argv;
  return argv && *argv;
}

// Calls `execute` with the environment that the program should get.
template <typename Execute>
auto WithVariables(char* const* argv, char* const* variables, Execute execute) {
  if (!variables || !IsNextWrapper(argv)) return execute(variables);
  size_t count = 0;
  while (variables[count]) ++count;
  auto** result = static_cast<char**>(alloca((count + additions.size() + 1) * sizeof(char*)));
  std::copy_n(variables, count, result);
  for (const Addition& addition : additions) {
    if (addition.entry.size() == 0) continue;
    char** slot = std::find_if(result, result + count,
                               [&](char* other) { return ValueIn(other, addition.name); });
    const bool is_new = slot == result + count;
    const char* rest = is_new ? "" : ValueIn(*slot, addition.name);
    if (is_new) ++count;
    *slot = static_cast<char*>(
        alloca(std::strlen(addition.name) + addition.entry.size() + std::strlen(rest) + 3));
    char* end = stpcpy(stpcpy(stpcpy(*slot, addition.name), "="), addition.entry.c_str());
    if (*rest) stpcpy(stpcpy(end, ":"), rest);
  }
  result[count] = nullptr;
  return execute(result);
}

// system() and popen() bypass our exec functions but pass on `environ`, so swap that for the call.
template <typename Run>
auto ThroughShell(const char* command, Run run) {
  if (!command || !std::strstr(command, kDirectoryFlag)) return run();
  const std::array<char*, 2> argv = {const_cast<char*>(command), nullptr};
  return WithVariables(argv.data(), environ, [&](char* const* all) {
    char** const own = std::exchange(environ, const_cast<char**>(all));
    const auto result = run();
    environ = own;
    return result;
  });
}

// Calls `execute` with an execl()'s arguments as an array.
template <typename Execute>
int WithArray(const char* first, va_list rest, Execute execute) {
  va_list counted;
  va_copy(counted, rest);
  size_t count = 1;
  for (const char* next = first; next; next = va_arg(counted, const char*)) ++count;
  va_end(counted);
  auto** argv = static_cast<char**>(alloca(count * sizeof(char*)));
  argv[0] = const_cast<char*>(first);
  for (size_t i = 1; i < count; ++i) argv[i] = va_arg(rest, char*);
  return execute(argv);
}

auto* NextExecve() { return SPOTTER_NEXT(execve); }
auto* NextExecvpe() { return SPOTTER_NEXT(execvpe); }

}  // namespace

const Text& WorkingDirectory() { return directory.entry; }
void SetWorkingDirectory(const char* path) { directory.entry = Text().Add(path); }
const Text& DebuggerFifo() { return debugger.entry; }

const char* Confinement() {
  return confine.entry.size() > 0 ? confine.entry.c_str() : getenv(kConfineVariable);
}

void TakeVariables() {
  // Look these functions up now: they are called after vfork, where dlsym is unsafe.
  NextExecve();
  NextExecvpe();
  TakeAddition(directory);
  if (directory.entry.size() == 0) return;
  TakeAddition(debugger);
  TakeAddition(confine);
  // A wrapper that did not load this library may have prepended entries, so take only our own.
  TakeAddition(preload, kLibraryName);
  TakeAddition(asan, kAsanOption);
  // If the library's path has a space, the host preloads it by name and extends LD_LIBRARY_PATH.
  if (std::strcmp(preload.entry.c_str(), kLibraryName) == 0) TakeAddition(library_path);
}

// NOLINTBEGIN(readability-identifier-naming)

SPOTTER_INTERPOSE int execve(const char* path, char* const* argv, char* const* variables) noexcept {
  return WithVariables(argv, variables,
                       [&](char* const* all) { return NextExecve()(path, argv, all); });
}

SPOTTER_INTERPOSE int execvpe(const char* file, char* const* argv,
                              char* const* variables) noexcept {
  return WithVariables(argv, variables,
                       [&](char* const* all) { return NextExecvpe()(file, argv, all); });
}

SPOTTER_INTERPOSE int execv(const char* path, char* const* argv) noexcept {
  return execve(path, argv, environ);
}

SPOTTER_INTERPOSE int execvp(const char* file, char* const* argv) noexcept {
  return execvpe(file, argv, environ);
}

SPOTTER_INTERPOSE int execl(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = WithArray(first, rest, [&](char* const* argv) { return execv(path, argv); });
  va_end(rest);
  return result;
}

SPOTTER_INTERPOSE int execlp(const char* file, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = WithArray(first, rest, [&](char* const* argv) { return execvp(file, argv); });
  va_end(rest);
  return result;
}

SPOTTER_INTERPOSE int system(const char* command) {
  return ThroughShell(command, [&] { return SPOTTER_NEXT(system)(command); });
}

SPOTTER_INTERPOSE FILE* popen(const char* command, const char* mode) {
  return ThroughShell(command, [&] { return SPOTTER_NEXT(popen)(command, mode); });
}

SPOTTER_INTERPOSE int posix_spawn(pid_t* pid, const char* path,
                                  const posix_spawn_file_actions_t* actions,
                                  const posix_spawnattr_t* attributes, char* const* argv,
                                  char* const* variables) {
  return WithVariables(argv, variables, [&](char* const* all) {
    return SPOTTER_NEXT(posix_spawn)(pid, path, actions, attributes, argv, all);
  });
}

SPOTTER_INTERPOSE int posix_spawnp(pid_t* pid, const char* file,
                                   const posix_spawn_file_actions_t* actions,
                                   const posix_spawnattr_t* attributes, char* const* argv,
                                   char* const* variables) {
  return WithVariables(argv, variables, [&](char* const* all) {
    return SPOTTER_NEXT(posix_spawnp)(pid, file, actions, attributes, argv, all);
  });
}

// NOLINTEND(readability-identifier-naming)

}  // namespace spotter::capture
