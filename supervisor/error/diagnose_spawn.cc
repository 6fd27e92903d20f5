#include "supervisor/error/diagnose_spawn.h"

#include <elf.h>

#include <cerrno>
#include <climits>
#include <cstring>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "supervisor/error/errors.h"

namespace spotter::internal {
namespace {

template <typename T>
std::optional<T> ReadAt(std::string_view bytes, uint64_t offset) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof(T)) return std::nullopt;
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

std::string MachineName(int machine) {
  constexpr std::pair<int, const char*> kMachines[] = {{EM_386, "32-bit x86"},
                                                       {EM_AARCH64, "AArch64"},
                                                       {EM_ARM, "32-bit Arm"},
                                                       {EM_PPC64, "PowerPC"},
                                                       {EM_RISCV, "RISC-V"}};
  for (const auto& [number, name] : kMachines) {
    if (number == machine) return name;
  }
  return absl::StrCat("ELF machine ", machine);
}

}  // namespace

std::optional<std::string> ElfLoader(
    absl::FunctionRef<std::string(uint64_t offset, size_t size)> read) {
  const std::string head = read(0, sizeof(Elf64_Ehdr));
  const auto elf = ReadAt<Elf64_Ehdr>(head, 0);
  if (!elf || !head.starts_with(ELFMAG) || head[EI_CLASS] != ELFCLASS64) return std::nullopt;
  const std::string segments = read(elf->e_phoff, elf->e_phnum * sizeof(Elf64_Phdr));
  for (int i = 0; i < elf->e_phnum; ++i) {
    const auto segment = ReadAt<Elf64_Phdr>(segments, i * sizeof(Elf64_Phdr));
    if (!segment) return std::nullopt;
    if (segment->p_type != PT_INTERP) continue;
    const std::string path = read(segment->p_offset, PATH_MAX);
    return path.substr(0, path.find('\0'));
  }
  return "";
}

ServiceError DiagnoseSpawn(const SpawnEvidence& evidence) {
  const auto error = [&](ServiceError::Cause cause, std::string_view what, std::string_view hint) {
    return NewError(ServiceError::SPAWN, cause, absl::StrCat(evidence.path, " ", what), hint);
  };
  constexpr auto kNotExecutable = ServiceError::NOT_EXECUTABLE;
  constexpr auto kBadInterpreter = ServiceError::BAD_INTERPRETER;
  const int number = evidence.error_number;
  const std::string_view head = evidence.head;

  if (number == EMFILE || number == ENFILE || number == ENOMEM || number == EAGAIN) {
    return GetServiceError(SystemError(ServiceError::SPAWN, "run " + evidence.path, number));
  }
  if (number == E2BIG) {
    return error(ServiceError::USAGE, "was given arguments or variables that are too long",
                 "Each must be under 128 KiB. Pass large data in a file.");
  }
  if (number == ETXTBSY) {
    ServiceError busy = error(kNotExecutable, "is open for writing", "Wait until it is written.");
    busy.set_retryable(true);
    return busy;
  }
  if (!evidence.exists) {
    if (number == EACCES) {
      return error(kNotExecutable, "is in a directory that you may not enter",
                   "Check the permissions of each directory in that path.");
    }
    if (absl::StrContains(evidence.path, '/')) {
      return error(ServiceError::PROGRAM_NOT_FOUND, "does not exist",
                   "Check the path, and that the service has been built.");
    }
    return error(ServiceError::PROGRAM_NOT_FOUND, "is not on PATH",
                 absl::StrCat("Install it, or give its path, such as ./", evidence.path));
  }
  if (evidence.is_directory) {
    return error(kNotExecutable, "is a directory", "Name the program inside it.");
  }
  if (evidence.on_noexec_mount) {
    return error(kNotExecutable, "is on a file system that is mounted noexec",
                 "Copy it to another file system.");
  }
  if (!evidence.has_run_bit) {
    return error(kNotExecutable, "has no run permission", "Give it one with `chmod +x`.");
  }

  if (head.starts_with("\xef\xbb\xbf#!")) {
    return error(kBadInterpreter, "has a byte-order mark before its #! line",
                 "Save it as UTF-8 without a byte-order mark.");
  }
  if (head.starts_with("#!")) {
    std::string_view line = head.substr(2, head.find('\n') - 2);
    if (line.ends_with('\r')) {
      return error(kBadInterpreter, "has Windows (CRLF) line ends",
                   "Convert the script to Unix line ends, with dos2unix for example.");
    }
    line = absl::StripAsciiWhitespace(line);
    return error(kBadInterpreter,
                 absl::StrCat("needs the interpreter ", line.substr(0, line.find_first_of(" \t")),
                              number == ENOENT ? ", which does not exist" : ", which cannot run"),
                 "Install that interpreter, or correct the script's #! line.");
  }

  if (head.starts_with(ELFMAG)) {
    const auto machine = ReadAt<Elf64_Half>(head, offsetof(Elf64_Ehdr, e_machine));
    if (machine && *machine != EM_X86_64) {
      return error(kNotExecutable,
                   absl::StrCat("is built for another CPU (", MachineName(*machine), ")"),
                   "Use a build for x86-64.");
    }
    if (number == ENOENT) {
      return error(kBadInterpreter,
                   absl::StrCat("needs the ELF loader ", evidence.elf_loader.value_or(""),
                                ", which does not exist"),
                   "It was built for another C library or distribution. Rebuild it here.");
    }
  } else if (number == ENOEXEC) {
    return error(kNotExecutable, head.empty() ? "is empty" : "is not a program and has no #! line",
                 "If it is a script, start it with a line such as #!/usr/bin/env python3");
  }
  return error(kNotExecutable, absl::StrCat("cannot be run: ", ErrnoText(number)),
               "Check that the file is a whole program, and that nothing forbids running it.");
}

}  // namespace spotter::internal
