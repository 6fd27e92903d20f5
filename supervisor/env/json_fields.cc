#include "supervisor/env/json_fields.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/text.h"

namespace spotter::internal {
namespace {

constexpr size_t kMaxQuotedBytes = 80;

std::string PathOf(const JsonField& object, std::string_view name) {
  return absl::StrCat(object.path, object.path.empty() ? "" : ".", name);
}

void Record(FieldFault& fault, std::string_view path, std::string_view why) {
  if (fault.summary.empty())
    fault.summary = absl::StrCat("the field ", QuoteBriefly(path), " ", why);
}

}  // namespace

std::string QuoteBriefly(std::string_view text) {
  return absl::StrCat("\"", Abbreviate(text, kMaxQuotedBytes), "\"");
}

bool JsonField::Expect(bool holds, std::string_view wanted) const {
  if (holds) return true;
  const std::string given = value.is_array()    ? "a list"
                            : value.is_object() ? "an object"
                                                : Abbreviate(value.dump(), kMaxQuotedBytes);
  Record(fault, path, absl::StrCat("takes ", wanted, ", not ", given));
  return false;
}

std::optional<size_t> JsonField::IndexIn(const std::vector<std::string_view>& names) const {
  for (size_t i = 0; value.is_string() && i < names.size(); ++i) {
    if (value.get_ref<const std::string&>() == names[i]) return i;
  }
  Expect(false, absl::StrCat("\"", absl::StrJoin(names, "\" or \""), "\""));
  return std::nullopt;
}

void JsonField::ForEachItem(absl::FunctionRef<void(const JsonField&)> visit) const {
  if (!Expect(value.is_array(), "a list")) return;
  for (size_t i = 0; i < value.size(); ++i)
    visit({value[i], absl::StrCat(path, "[", i, "]"), fault});
}

void JsonField::ForEachMember(
    absl::FunctionRef<void(const std::string&, const JsonField&)> visit) const {
  if (!Expect(value.is_object(), "an object")) return;
  for (auto member = value.begin(); member != value.end(); ++member)
    visit(member.key(), {*member, PathOf(*this, member.key()), fault});
}

void ReadField(const JsonField& field, std::string& place) {
  if (field.Expect(field.value.is_string(), "a string")) field.value.get_to(place);
}

void ReadField(const JsonField& field, bool& place) {
  if (field.Expect(field.value.is_boolean(), "true or false")) field.value.get_to(place);
}

void ReadField(const JsonField& field, std::map<std::string, std::string>& place) {
  field.ForEachMember(
      [&](const std::string& key, const JsonField& member) { ReadField(member, place[key]); });
}

JsonObject::JsonObject(JsonField field) : field_(std::move(field)) {
  field_.Expect(field_.value.is_object(), "an object");
}

JsonObject::~JsonObject() {
  const auto* members = field_.value.get_ptr<const nlohmann::json::object_t*>();
  if (!members) return;
  for (const auto& [name, member] : *members) {
    if (!fault().hint.empty() || std::ranges::count(known_, name) > 0) continue;
    // A misspelt name makes another field seem to be missing, so the misspelling takes its place.
    fault() = {.hint = "Choose from: " + absl::StrJoin(known_, ", ")};
    Fail(name, "is unknown");
  }
}

std::optional<JsonField> JsonObject::Find(std::string_view name) {
  known_.push_back(name);
  const auto found = field_.value.find(name);
  if (found == field_.value.end()) return std::nullopt;
  return JsonField{*found, PathOf(field_, name), fault()};
}

void JsonObject::Require(std::string_view name, std::string& place) {
  Read(name, place);
  if (place.empty()) Fail(name, "is missing");
}

void JsonObject::Fail(std::string_view name, std::string_view why) const {
  Record(fault(), PathOf(field_, name), why);
}

bool JsonObject::IsNull(const JsonField& field) { return field.value.is_null(); }

}  // namespace spotter::internal
