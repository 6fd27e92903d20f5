// A service that knows nothing of Spotter: gRPC and port.txt only. As CompilerGym's loop_tool does,
// it aborts in a static initialiser if the CUDA driver loads and cuInit fails.
//
// $FOREIGN chooses a further fault. $FOREIGN_LOG gets a line for each start.

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <map>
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
  Status GetSpaces(ServerContext*, const gym::GetSpacesRequest*,
                   gym::GetSpacesReply* reply) override {
    *reply->add_action_space_list() = spotter::NamedActions("default", {"-shrink"});
    *reply->add_observation_space_list() = spotter::Int64Observation("IrInstructionCount");
    return Status::OK;
  }

  Status StartSession(ServerContext*, const gym::StartSessionRequest*,
                      gym::StartSessionReply* reply) override {
    const std::scoped_lock lock(mutex_);
    reply->set_session_id(std::ssize(sizes_));
    sizes_[reply->session_id()] = 100;
    return Status::OK;
  }

  // As CompilerGym's Python runtime does, names a session that does not exist.
  Status ForkSession(ServerContext*, const gym::ForkSessionRequest*,
                     gym::ForkSessionReply* reply) override {
    reply->set_session_id(999);
    return Status::OK;
  }

  Status Step(ServerContext*, const gym::StepRequest* request, gym::StepReply* reply) override {
    const std::scoped_lock lock(mutex_);
    if (!sizes_.contains(request->session_id())) return {grpc::NOT_FOUND, "Session not found"};
    const int64_t size = sizes_[request->session_id()] -= request->action_size();
    for (int i = FaultIs("miscount") ? -1 : 0; i < request->observation_space_size(); ++i) {
      *reply->add_observation() = spotter::Int64Event(size);
    }
    return Status::OK;
  }

  std::mutex mutex_;
  std::map<int64_t, int64_t> sizes_;
};

}  // namespace

int main(int argc, char** argv) {
  const std::string flag = argv[argc - 1];
  Service service;
  int port = 0;
  grpc::ServerBuilder builder;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  const auto server = builder.RegisterService(&service).BuildAndStart();
  // Left open, as a careless service would.
  std::ofstream file(flag.substr(flag.find('=') + 1) + "/port.txt");
  file << port << "\r\n" << std::flush;
  server->Wait();
}
