// A service that knows nothing of Spotter: gRPC and port.txt only. As CompilerGym's loop_tool does,
// it aborts in a static initialiser if the CUDA driver loads and cuInit fails.
//
// $FOREIGN chooses a further fault. $FOREIGN_LOG gets a line for each start.

#include <dlfcn.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>

#include <grpcpp/grpcpp.h>

#include "proto/compiler_gym.grpc.pb.h"
#include "proto/spaces.h"

namespace {

namespace gym = ::compiler_gym;
using grpc::ServerContext;
using grpc::Status;

bool FaultIs(const std::string& name) { return getenv("FOREIGN") && getenv("FOREIGN") == name; }

[[gnu::constructor]] void InitialiseCuda() {
  if (const char* log = getenv("FOREIGN_LOG")) std::ofstream(log, std::ios::app) << "start\n";
  if (FaultIs("bad_config")) throw std::runtime_error("config.yaml is missing");
  for (const char* name : {"libcuda.so.1", "libcuda.so"}) {
    void* driver = dlopen(name, RTLD_NOW);
    if (!driver) continue;
    if (const int result = reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"))(0)) {
      throw std::runtime_error("cuInit returned " + std::to_string(result));
    }
  }
  if (FaultIs("exit_anyway")) _exit(7);
}

class Service final : public gym::CompilerGymService::Service {
  Status GetVersion(ServerContext*, const gym::GetVersionRequest*, gym::GetVersionReply*) override {
    return FaultIs("no_version") ? Status(grpc::UNIMPLEMENTED, "") : Status::OK;
  }

  Status GetSpaces(ServerContext*, const gym::GetSpacesRequest*,
                   gym::GetSpacesReply* reply) override {
    *reply->add_action_space_list() = spotter::NamedActions("default", {"-shrink"});
    gym::ObservationSpace& size = *reply->add_observation_space_list() =
        spotter::Int64Observation("IrInstructionCount");
    if (FaultIs("out_of_space")) size.mutable_space()->mutable_int64_value()->set_min(99);
    if (FaultIs("same_names")) *reply->add_observation_space_list() = size;
    return Status::OK;
  }

  Status StartSession(ServerContext*, const gym::StartSessionRequest*,
                      gym::StartSessionReply* reply) override {
    const std::scoped_lock lock(mutex_);
    reply->set_session_id(next_id_++);
    sizes_[reply->session_id()] = std::make_shared<int64_t>(FaultIs("uses_pid") ? getpid() : 100);
    return Status::OK;
  }

  Status ForkSession(ServerContext*, const gym::ForkSessionRequest* request,
                     gym::ForkSessionReply* reply) override {
    const std::scoped_lock lock(mutex_);
    if (!sizes_.contains(request->session_id())) return NotFound();
    const std::shared_ptr<int64_t> source = sizes_[request->session_id()];
    reply->set_session_id(next_id_++);
    // As CompilerGym's Python runtime does, names a session that does not exist.
    if (FaultIs("fork_is_lost")) return Status::OK;
    sizes_[reply->session_id()] =
        FaultIs("fork_shares") ? source
                               : std::make_shared<int64_t>(FaultIs("fork_forgets") ? 100 : *source);
    return Status::OK;
  }

  Status EndSession(ServerContext*, const gym::EndSessionRequest* request,
                    gym::EndSessionReply*) override {
    const std::scoped_lock lock(mutex_);
    if (!FaultIs("never_ends")) sizes_.erase(request->session_id());
    return Status::OK;
  }

  Status Step(ServerContext*, const gym::StepRequest* request, gym::StepReply* reply) override {
    const std::scoped_lock lock(mutex_);
    if (!sizes_.contains(request->session_id())) return NotFound();
    while (FaultIs("hang") && request->action_size() > 0) pause();
    if (FaultIs("step_fails") && request->action_size() > 0)
      return {grpc::INTERNAL, "it is broken"};
    if (FaultIs("refuses") && request->action_size() > 0)
      return {grpc::INVALID_ARGUMENT, "not now"};
    const int64_t size = *sizes_[request->session_id()] -= request->action_size();
    if (FaultIs("crash") && size < 99) raise(SIGSEGV);
    for (int i = FaultIs("miscount") ? -1 : 0; i < request->observation_space_size(); ++i) {
      gym::Event& event = *reply->add_observation() = spotter::Int64Event(size);
      if (FaultIs("misshapen")) event.mutable_int64_tensor()->add_shape(uint64_t{1} << 40);
    }
    return Status::OK;
  }

  static Status NotFound() {
    if (FaultIs("dies_of_unknown_session")) abort();
    return {grpc::NOT_FOUND, "Session not found"};
  }

  std::mutex mutex_;
  std::map<int64_t, std::shared_ptr<int64_t>> sizes_;
  int64_t next_id_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  const std::string flag = argv[argc - 1];
  Service service;
  int port = 0;
  grpc::ServerBuilder builder;
  if (FaultIs("ignores_sigterm")) signal(SIGTERM, SIG_IGN);
  // Tests set this only inside a network namespace of their own.
  const char* address = getenv("FOREIGN_ADDRESS");
  builder.AddListeningPort(address ? address : "127.0.0.1:0", grpc::InsecureServerCredentials(),
                           &port);
  const auto server = builder.RegisterService(&service).BuildAndStart();
  // Left open, as a careless service would.
  std::ofstream file(flag.substr(flag.find('=') + 1) + "/port.txt");
  file << port << "\r\n" << std::flush;
  server->Wait();
}
