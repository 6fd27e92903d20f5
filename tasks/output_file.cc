#include "tasks/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "base/unique_fd.h"
#include "proto/bundle.h"
#include "proto/source_uri.h"
#include "supervisor/error/errors.h"
#include "tasks/summary/json.h"

namespace spotter::tasks {
namespace {

absl::Status CannotWrite(const std::string& path, int error_number) {
  return internal::UsageError(absl::StrCat("cannot write ", path, ": ", ErrnoText(error_number)));
}

}  // namespace

absl::Status CheckOutput(const std::string& path, const std::optional<Benchmark>& benchmark) {
  std::error_code error;
  const internal::SourceUri uri = internal::ParseSourceUri(benchmark ? benchmark->uri() : "");
  for (const std::vector<std::string>& files :
       {std::vector{uri.path}, uri.other_sources, uri.inputs}) {
    for (const std::string& file : files) {
      if (std::filesystem::equivalent(path, file, error))
        return internal::UsageError(path + " is the benchmark, and so is not written over");
    }
  }
  // The benchmark holds the bytes of its standard input, but not their file's name.
  if (benchmark && uri.has_standard_input && std::filesystem::is_regular_file(path, error)) {
    const std::string input =
        internal::Unpack(*benchmark).value_or(internal::ProgramBundle()).standard_input();
    if (ReadFile(path, input.size() + 1) == input)
      return internal::UsageError(path + " is the benchmark's input, and so is not written over");
  }
  if (std::filesystem::is_directory(path, error)) return CannotWrite(path, EISDIR);
  const std::filesystem::path subject = std::filesystem::exists(path, error)
                                            ? std::filesystem::path(path)
                                            : std::filesystem::absolute(path, error).parent_path();
  return access(subject.c_str(), W_OK) == 0 ? absl::OkStatus() : CannotWrite(path, errno);
}

absl::Status WriteOutput(const Event& event, const std::string& path) {
  const std::string contents = event.has_string_value()  ? event.string_value()
                               : event.has_byte_tensor() ? event.byte_tensor().value()
                                                         : Dump(EventToJson(event)) + "\n";
  const UniqueFd file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  return file.valid() && WriteAll(file.get(), contents) ? absl::OkStatus()
                                                        : CannotWrite(path, errno);
}

}  // namespace spotter::tasks
