// Works out why a program could not be executed. Pure: errno alone is misleading, since a script
// whose interpreter is missing gives the same ENOENT as a script that is missing itself.

#pragma once

#include <string>
#include <string_view>

#include "supervisor/error/service_error.h"

namespace spotter::internal {

struct SpawnEvidence {
  std::string path;
  int error_number = 0;
  bool exists = false;
  bool is_directory = false;
  bool has_run_bit = false;
  bool on_noexec_mount = false;
  // The file's first few kilobytes.
  std::string head;
};

ServiceError DiagnoseSpawn(const SpawnEvidence& evidence);

// Whether a file that starts with `head` is an ELF program that does not run on 64-bit glibc.
bool UsesAnotherLoader(std::string_view head);

}  // namespace spotter::internal
