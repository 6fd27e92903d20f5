// Plain JSON for people's scripts: snake_case keys, and numbers as numbers.

#pragma once

#include <string>

#include <google/protobuf/message.h>
#include <nlohmann/json.hpp>

#include "proto/spaces.h"

namespace spotter::tasks {

using Json = nlohmann::ordered_json;

// Every field is present, except an unset message or member of a oneof.
Json MessageToJson(const google::protobuf::Message& message);

// A tensor becomes nested lists.
Json EventToJson(const Event& event);

// One line of ASCII, which is safe on a terminal.
std::string Dump(const Json& json);

}  // namespace spotter::tasks
