// Reads JSON into C++ values, and names the field that is at fault. Reading carries on after a
// fault, and only the first is kept. Nothing here throws or is thread-safe.

#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "absl/functional/function_ref.h"

namespace spotter::internal {

struct FieldFault {
  // A clause that names the field, and says what is wrong with it. Empty if there is no fault.
  std::string summary;
  // The valid names, if the field is unknown.
  std::string hint;
};

// Puts a user's text in quotes, and cuts it short if it is long.
std::string QuoteBriefly(std::string_view text);

// A value in a document. The document and the fault must outlive it.
struct JsonField {
  // Records a fault unless the condition `holds`, which it returns.
  bool Expect(bool holds, std::string_view wanted) const;
  // Returns the index of the field's text in `names`.
  std::optional<size_t> IndexIn(const std::vector<std::string_view>& names) const;
  void ForEachItem(absl::FunctionRef<void(const JsonField&)> visit) const;
  void ForEachMember(absl::FunctionRef<void(const std::string&, const JsonField&)> visit) const;

  template <typename T>
  void Choose(T& place, std::initializer_list<std::pair<std::string_view, T>> choices) const {
    std::vector<std::string_view> names;
    for (const auto& choice : choices) names.push_back(choice.first);
    if (const std::optional<size_t> index = IndexIn(names)) place = choices.begin()[*index].second;
  }

  const nlohmann::json& value;
  // Where the value is, such as rewards[0].goal. Empty for the whole document.
  std::string path;
  FieldFault& fault;
};

// To read a type of your own, add an overload in this very namespace, where the templates find it.
void ReadField(const JsonField& field, std::string& place);
void ReadField(const JsonField& field, bool& place);
void ReadField(const JsonField& field, std::map<std::string, std::string>& place);

template <typename T>
void ReadField(const JsonField& field, std::vector<T>& place) {
  place.clear();
  field.ForEachItem([&](const JsonField& item) { ReadField(item, place.emplace_back()); });
}

template <typename T>
void ReadField(const JsonField& field, std::optional<T>& place) {
  ReadField(field, place.emplace(T()));
}

// The fields of one JSON object. Destruction refuses any field that was not asked for, so each name
// must outlive the object.
class JsonObject {
 public:
  explicit JsonObject(JsonField field);
  JsonObject(const JsonObject&) = delete;
  JsonObject& operator=(const JsonObject&) = delete;
  ~JsonObject();

  std::optional<JsonField> Find(std::string_view name);

  // Returns whether the field is there. An absent one leaves `place` alone, and null resets it.
  template <typename T>
  bool Read(std::string_view name, T& place, const T& initial = {}) {
    const std::optional<JsonField> field = Find(name);
    if (field) place = initial;
    if (field && !IsNull(*field)) ReadField(*field, place);
    return field.has_value();
  }
  void Require(std::string_view name, std::string& place);

  // Records that the field `name` is at fault. `why` continues the sentence, as in "is missing".
  void Fail(std::string_view name, std::string_view why) const;
  FieldFault& fault() const { return field_.fault; }

 private:
  static bool IsNull(const JsonField& field);

  JsonField field_;
  std::vector<std::string_view> known_;
};

}  // namespace spotter::internal
