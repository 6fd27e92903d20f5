#include "tests/fuzz/targets.h"

#include <sys/socket.h>

#include <algorithm>
#include <csignal>

#include "absl/strings/str_split.h"
#include "base/io.h"
#include "base/text.h"
#include "proto/compiler_flags.h"
#include "proto/frame.h"
#include "proto/spaces.h"
#include "proto/validate.h"
#include "supervisor/channel/handshake.h"
#include "supervisor/error/diagnose_exit.h"
#include "supervisor/error/diagnose_refusal.h"
#include "supervisor/error/diagnose_spawn.h"
#include "supervisor/error/errors.h"
#include "supervisor/host/cgroup.h"
#include "supervisor/host/cuda_verdict.h"
#include "supervisor/host/visible_devices.h"
#include "supervisor/placement/ledger.h"
#include "supervisor/report/stack_text.h"
#include "supervisor/report/store.h"

namespace spotter::test {
namespace {

using namespace std::string_literals;  // NOLINT(google-build-using-namespace)

std::string CheckPrintable(std::string_view text) {
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    if (internal::Printable(line) != line) return "a rendered error is printable";
  }
  return "";
}

std::string CheckError(const ServiceError& error) {
  if (GetServiceError(internal::ToStatus(error)).summary() != error.summary())
    return "an error survives a status";
  return CheckPrintable(internal::RenderInFull(error) + Render(error));
}

std::string Frame(std::string_view input) {
  // No more than a socket holds.
  input = input.substr(0, 65536);
  const auto ends = internal::HostFd::SocketPair(ServiceError::CALL);
  if (!ends.ok()) return "a socket can be made";
  WriteAll(ends->first.get(), input);
  shutdown(ends->first.get(), SHUT_WR);
  const absl::StatusOr<frames::Frame> frame = frames::Receive(ends->second.get());
  if (!frame.ok())
    return absl::IsDataLoss(frame.status()) || absl::IsUnavailable(frame.status())
               ? ""
               : "a bad frame has a known code";
  return input.substr(16).starts_with(frame->payload) ? "" : "a payload is what was sent";
}

std::string Observation(std::string_view input) {
  // It holds both a space and an event.
  ObservationSpace space;
  if (!space.ParseFromString(input)) return "";
  const std::string faults =
      internal::FindMalformedTensor(space.default_observation()) +
      internal::FindSpaceViolation(space.default_observation(), space.space());
  return faults.size() < 1000 ? "" : "a fault's description is short";
}

std::string Refusal(std::string_view input) {
  const ServiceError error =
      internal::DiagnoseRefusal(ServiceError::CALL, "svc", "Step", absl::InternalError(input));
  if (error.summary().size() > 400 || error.summary().find('\n') != std::string::npos)
    return "a summary is one short line";
  return CheckError(error);
}

std::string LastWords(std::string_view input) {
  if (input.empty()) return "";
  constexpr int kEndings[] = {1, 2, 101, 127, 134, -SIGABRT, -SIGSEGV, -SIGKILL};
  const auto choice = static_cast<unsigned char>(input[0]);
  const int ending = kEndings[choice % 8];
  const ServiceError error = internal::DiagnoseExit(
      ServiceError::CALL,
      {.name = "svc",
       .exit_code = ending > 0 ? std::optional(ending) : std::nullopt,
       .signal = std::max(-ending, 0),
       .stderr_tail = input.substr(1),
       .python_exception = choice & 8 ? std::optional("KeyError") : std::nullopt});
  if (error.cause() == ServiceError::NO_CAUSE || error.hint().empty())
    return "every end has a cause and a hint";
  if (error.summary().size() > 400 || error.summary().find('\n') != std::string::npos)
    return "a summary is one short line";
  return CheckError(error);
}

std::string Program(std::string_view input) {
  const auto read = [&](uint64_t offset, size_t size) {
    return std::string(input.substr(std::min(offset, input.size()), size));
  };
  return CheckError(internal::DiagnoseSpawn({.path = "svc",
                                             .error_number = ENOENT,
                                             .exists = true,
                                             .has_run_bit = true,
                                             .head = std::string(input),
                                             .elf_loader = internal::ElfLoader(read)}));
}

std::string Stack(std::string_view input) {
  const std::string stack = internal::TidyStack(input);
  if (stack.size() > 32768 || internal::ValidUtf8(stack) != stack)
    return "a stack is bounded and valid";
  return internal::StackSignature(stack).size() <= stack.size() + 32 ? "" : "a signature is short";
}

std::string Report(std::string_view input) {
  const absl::StatusOr<CrashReport> report = internal::ParseReport(input);
  if (!report.ok()) return "";
  if (report->format_version() != internal::kReportFormatVersion)
    return "only a known version is read";
  internal::FailureKey(report->error());
  return CheckPrintable(internal::RenderInFull(report->error()));
}

std::string Probe(std::string_view input) {
  const CudaReport report =
      internal::JudgeProbe({.exit = {.exit_code = 0, .stdout_tail = std::string(input)}}).report;
  const bool ready = report.state() == CudaReport::READY;
  return ready == report.hint().empty() && (!ready || report.devices_size() > 0)
             ? ""
             : "a driver has a device or a remedy";
}

std::string SmallFile(std::string_view input) {
  internal::ListensBeyondLoopback(input, 8080);
  internal::FindCgroups("memory", input, input);
  if (internal::ParseVisibleDevices(input).size() > input.size()) return "an entry takes a byte";
  internal::ParseLeases(input, "spotter/1/");
  const int port = internal::ParsePortFile(input).value_or(0);
  return port >= 0 && port <= 65535 ? "" : "a port is in range";
}

std::string Dependencies(std::string_view input) {
  size_t bytes = 0;
  for (const std::string& file : compiler::ParseDependencies(input)) {
    if (file.empty()) return "a file has a name";
    bytes += file.size();
  }
  return bytes <= input.size() ? "" : "names are no longer than their rule";
}

// The first byte chooses the ending.
std::vector<std::string> LastWordsSeeds() {
  return {"\10Traceback (most recent call last):\n  File \"a.py\", line 1, in f\nKeyError: 1\n",
          "\5terminate called after throwing an instance of 'E'\n  what():  x\n*** SIGABRT\n",
          "\6Fatal Python error: Aborted\n\nCurrent thread 1:\n  File \"a.py\", line 1 in f\n",
          "\20ERROR: ASanitizer: x\n    #0 0x1 in f a.c:1\nSUMMARY: ASanitizer: x\n==1==ABORTING\n",
          "\3svc: error while loading shared libraries: libz.so: no\n",
          "\4svc: Assertion `a' failed.\nAborted\n"};
}

std::string ObservationSeed() {
  ObservationSpace space = Int64VectorObservation("a", 2, 0, 9);
  *space.mutable_default_observation() = Int64VectorEvent({1, 2});
  return space.SerializeAsString();
}

}  // namespace

std::vector<FuzzTarget> FuzzTargets() {
  return {
      {"frame", Frame, {"SPOT\3\0\0\0\1\0\0\0\6\0\0\0abc"s}},
      {"dependencies", Dependencies, {"a.o: a.c my\\ dir/b.h \\\n c$$.h d\\#.h\n"}},
      {"observation", Observation, {ObservationSeed()}},
      {"last_words", LastWords, LastWordsSeeds()},
      {"refusal",
       Refusal,
       {"KeyError: 1\n  File \"/site-packages/a/b.py\", line 1, in f\n",
        "compiler fault: internal compiler error: x\n0x12 fold(tree)\n\t../a.cc:1\n",
        "compiler fault: x\n #1 0x1 (/libc.so.6+0x1)\n #2 0x2 f(int) (/a.so+0x2)\n",
        "replace this service: CUDA_ERROR_LAUNCH_FAILED"}},
      {"program",
       Program,
       {"#!/usr/bin/env python\r\n",
        "\177ELF\2\1\1"s + std::string(11, '\0') + ">" + std::string(13, '\0') + "@" +
            std::string(23, '\0') + "\1" + std::string(7, '\0') + "\3" + std::string(60, '\0')}},
      {"stack",
       Stack,
       {"f in svc at a.cc:1 (30 times)\nf in svc\nf in svc\n0x10 in libc.so.6\n\ng\n"}},
      {"report",
       Report,
       {R"({"format_version": 1, "error": {"summary": "a\u001b", "stack": "f in g", "logs": [{"tail": "x"}]}})"}},
      {"probe",
       Probe,
       {"spotter-probe calling cuInit\nspotter-probe failed 100\nspotter-probe device GPU-1 "
        "A\nspotter-probe done\n"}},
      {"small_file",
       SmallFile,
       {"8080\n", "2,+3,GPU-a,MIG-GPU-b/1/0", "0: 2 0 1 1 1 9 @spotter/1/a/g/GPU-a/5/0/1\n",
        "0: 00000000:1F90 00000000:0000 0A 0", "0::/a\n1 2 0:3 / /c rw - cgroup2 cgroup2 rw\n"}},
  };
}

}  // namespace spotter::test
