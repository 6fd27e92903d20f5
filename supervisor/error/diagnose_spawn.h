// Works out why a program could not be executed. Pure: errno alone is misleading, since a script
// whose interpreter is missing gives the same ENOENT as a script that is missing itself.

#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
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
  // See ElfLoader().
  std::optional<std::string> elf_loader;
};

ServiceError DiagnoseSpawn(const SpawnEvidence& evidence);

// The dynamic loader that a 64-bit ELF file asks for, or "" if it is linked statically. Any other
// file gives std::nullopt. `read` returns the bytes at an offset, or fewer at the end of the file.
// The name can lie anywhere: patchelf moves it far past the headers.
std::optional<std::string> ElfLoader(
    absl::FunctionRef<std::string(uint64_t offset, size_t size)> read);

}  // namespace spotter::internal
