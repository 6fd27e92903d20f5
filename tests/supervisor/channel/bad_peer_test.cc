// Malformed bytes, in each direction.

#include <sys/socket.h>

#include "absl/strings/str_cat.h"
#include "base/io.h"
#include "proto/frame.h"
#include "supervisor/guest/host_fd.h"
#include "supervisor/process/process_tree.h"
#include "tests/support/clean_test.h"

namespace spotter::test {
namespace {

using BadPeerTest = CleanTest;

// The start of a frame for the third call, which is a Step.
std::string Header(uint32_t size, uint16_t status = 0, uint32_t call_id = 3) {
  const frames::Header header{call_id, frames::Method::kStep, status};
  return absl::StrCat("SPOT", internal::AsBytes(size), internal::AsBytes(header));
}

Event Misshapen() {
  Event event;
  event.mutable_event_list()->add_event()->mutable_float_tensor()->add_shape(uint64_t{1} << 40);
  return event;
}

TEST_F(BadPeerTest, HostTurnsAnyBadReplyIntoProtocol) {
  compiler_gym::StepReply misshapen;
  *misshapen.add_observation() = Misshapen();
  const std::pair<std::string, std::string> cases[] = {
      {"HTTP/1.1 400 Bad Request\r\n", "not a frame"},
      {Header(UINT32_MAX), "above the limit"},
      {Header(0) + "extra", "after the end"},
      {Header(0, 0, 7), "some other call"},
      {Header(0, 77), "unknown status 77"},
      {Header(2) + "\xff\xff", "cannot be parsed"},
      {Header(0), "0 observations in place of 1"},
      {Header(misshapen.ByteSizeLong()) + misshapen.SerializeAsString(),
       "shape [1099511627776] with 0 values"},
      {Header(frames::kMaxPayloadBytes) + "cut", "closed its connection"},
  };
  compiler_gym::StepRequest request;
  request.add_observation_space(0);
  for (const auto& [bytes, what] : cases) {
    Service service = Must(
        StartProgram({Runfile("tests/fakes/raw_service"), WriteFile("reply", bytes), "close"}));
    EXPECT_THAT(ErrorOf(service.Step(request)), Is(ServiceError::PROTOCOL, what));
  }
}

TEST_F(BadPeerTest, MisshapenTensorOverGrpcIsProtocolToo) {
  Environment environment =
      Must(Make(EnvironmentSpec{.program = {{Runfile("tests/fakes/foreign_service")}}},
                {.variables = {{"FOREIGN", "misshapen"}}}));
  EXPECT_THAT(ErrorOf(environment.Reset()), Is(ServiceError::PROTOCOL, "a tensor of shape"));
}

TEST_F(BadPeerTest, RuntimeAnswersBadFramesAndLives) {
  const auto ends = Must(internal::HostFd::SocketPair(ServiceError::SPAWN));
  internal::Launch launch{
      .command = {Runfile("tests/fakes/faulty_service"), "--working_dir=" + Path("work")},
      .variables = {{frames::kOfferVariable,
                     frames::DescribeOffer(ends.second.get(), internal::kPassedFd)}},
      .passed_fd = ends.second.get()};
  const auto service = Must(internal::ProcessTree::Start(launch));
  Must(frames::Receive(ends.first.get()));
  const auto answer_to = [&](const std::string& bytes) {
    const auto call = Must(internal::HostFd::SocketPair(ServiceError::CALL));
    Must(frames::SendSocket(ends.first.get(), call.second.get(),
                            [](int) { return absl::OkStatus(); }));
    WriteAll(call.first.get(), bytes);
    shutdown(call.first.get(), SHUT_WR);
    return Must(frames::Receive(call.first.get())).payload;
  };
  for (const std::string& bytes :
       {std::string("garbage"), Header(UINT32_MAX), Header(2) + "\xff\xff",
        Header(frames::kMaxPayloadBytes) + "cut"}) {
    EXPECT_THAT(answer_to(bytes), StartsWith(frames::kProtocolErrorPrefix));
  }
  EXPECT_EQ(answer_to(Header(0)), "Session not found: 0");
}

TEST_F(BadPeerTest, RuntimeRefusesAMisshapenAction) {
  for (const Transport transport : {Transport::kAuto, Transport::kGrpc}) {
    Service service =
        Must(StartProgram({Runfile("tests/fakes/faulty_service")}, {.transport = transport}));
    compiler_gym::StepRequest request;
    *request.add_action() = Misshapen();
    EXPECT_THAT(ErrorOf(service.Step(request)), Is(ServiceError::PROTOCOL, "a tensor of shape"));
  }
}

TEST_F(BadPeerTest, ObservationOf256MiBArrives) {
  for (const Transport transport : {Transport::kAuto, Transport::kGrpc}) {
    Environment environment =
        Must(Make(EnvironmentSpec{.program = {{Runfile("tests/fakes/faulty_service")}}},
                  {.transport = transport}));
    Must(environment.Reset());
    EXPECT_THAT(ErrorOf(environment.Step(Misshapen())),
                Is(ServiceError::USAGE, "a tensor of shape"));
    EXPECT_EQ(Must(environment.Observe("huge")).string_value().size(), 256 << 20);
  }
}

}  // namespace
}  // namespace spotter::test
