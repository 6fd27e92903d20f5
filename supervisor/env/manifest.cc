#include "supervisor/env/manifest.h"

#include <set>
#include <utility>

#include <nlohmann/json.hpp>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "supervisor/env/json_fields.h"
#include "supervisor/env/manifest_fields.h"
#include "supervisor/error/errors.h"

namespace spotter::internal {
namespace {

using Json = nlohmann::json;

// Returns the parser's message, less its code, and with the usual cause where there is one.
std::string DescribeSyntaxError(std::string_view message) {
  if (const size_t end = message.find("] "); end != message.npos) message.remove_prefix(end + 2);
  const bool closes_early =
      absl::StrContains(message, "unexpected '}'; expected string literal") ||
      absl::StrContains(message, "unexpected ']'; expected '[', '{', or a literal");
  return absl::StrCat(AbbreviateMiddle(message, 200),
                      closes_early ? ". JSON allows no comma before a closing bracket" : "");
}

std::string StringField(const Json& object, const char* name) {
  const auto found = object.find(name);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

}  // namespace

Manifest::Manifest(std::shared_ptr<const Json> json, ManifestOrigin origin)
    : json_(std::move(json)),
      origin_(std::move(origin)),
      id_(StringField(*json_, "id")),
      base_(StringField(*json_, "base")) {
  if (!json_->is_object()) fault_ = "a manifest is a JSON object, such as {\"id\": \"mine-v0\", …}";
}

std::vector<Manifest> Manifest::Parse(std::string_view text, const ManifestOrigin& origin) {
  if (absl::StrContains(text, '\0'))
    return {Faulty("", origin, "the file is UTF-16, or is not text. Save it as UTF-8")};
  // Left to itself, the parser keeps the last of two fields that have one name.
  std::vector<std::set<std::string>> open_objects;
  std::optional<std::string> repeated;
  const auto find_repeats = [&](int /*depth*/, Json::parse_event_t event, Json& parsed) {
    if (event == Json::parse_event_t::object_start) open_objects.emplace_back();
    if (event == Json::parse_event_t::object_end) open_objects.pop_back();
    if (event == Json::parse_event_t::key &&
        !open_objects.back().insert(parsed.get<std::string>()).second)
      repeated = parsed.get<std::string>();
    return true;
  };
  const auto document = std::make_shared<Json>();
  try {
    *document = Json::parse(text, origin.built_in ? nullptr : Json::parser_callback_t(find_repeats),
                            /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    return {Faulty("", origin, DescribeSyntaxError(error.what()))};
  }
  if (repeated) {
    return {Faulty(StringField(*document, "id"), origin,
                   absl::StrCat("the field ", QuoteBriefly(*repeated), " is given twice"))};
  }
  if (!document->is_array()) return {Manifest(document, origin)};
  std::vector<Manifest> manifests;
  for (const Json& item : *document) {
    ManifestOrigin of_item = origin;
    if (!origin.built_in) absl::StrAppend(&of_item.name, "[", manifests.size(), "]");
    manifests.push_back(Manifest({document, &item}, std::move(of_item)));
  }
  return manifests;
}

Manifest Manifest::ForCommand(const std::string& id, const std::string& description,
                              const std::vector<std::string>& command, ManifestOrigin origin) {
  const auto json = std::make_shared<Json>();
  (*json)["id"] = id;
  (*json)["description"] = description;
  (*json)["command"] = command;
  return {json, std::move(origin)};
}

Manifest Manifest::Faulty(std::string id, ManifestOrigin origin, std::string fault) {
  Manifest manifest;
  manifest.id_ = std::move(id);
  manifest.origin_ = std::move(origin);
  manifest.fault_ = std::move(fault);
  return manifest;
}

absl::Status Manifest::ApplyTo(EnvironmentSpec& spec, const std::optional<std::string>& compiler,
                               const VariableChanges& variables) const {
  if (!fault_.empty()) return Error(fault_);
  FieldFault fault;
  ReadManifestFields({*json_, "", fault}, origin_, compiler, variables, spec);
  return fault.summary.empty() ? absl::OkStatus() : Error(fault.summary, fault.hint);
}

absl::Status Manifest::Error(std::string_view fault, std::string_view hint) const {
  return UsageError(absl::StrCat(origin_.name, ": ", fault),
                    hint.empty() ? "Correct it, or remove it." : hint);
}

}  // namespace spotter::internal
