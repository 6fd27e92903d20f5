#include "tasks/summary/json.h"

#include <span>

#include <google/protobuf/json/json.h>

#include "absl/strings/escaping.h"

namespace spotter::tasks {
namespace {

// Printing recurses, so a service must not be able to choose the depth.
constexpr int kMaxDepth = 64;

Json Reshape(std::span<Json> values, std::span<const uint64_t> shape) {
  Json list = Json::array();
  if (shape.size() <= 1 || shape.size() > kMaxDepth || values.empty() || shape[0] == 0 ||
      values.size() % shape[0] != 0) {
    for (Json& value : values) list.push_back(std::move(value));
    return list;
  }
  const size_t row = values.size() / shape[0];
  for (size_t i = 0; i < shape[0]; ++i)
    list.push_back(Reshape(values.subspan(i * row, row), shape.subspan(1)));
  return list;
}

template <typename Element, typename Tensor>
Json TensorToJson(const Tensor& tensor) {
  std::vector<Json> values;
  for (const auto& value : tensor.value()) values.emplace_back(static_cast<Element>(value));
  return Reshape(values, {tensor.shape().data(), static_cast<size_t>(tensor.shape_size())});
}

Json AnyToJson(const google::protobuf::Any& any) {
  compiler_gym::Opaque opaque;
  if (!any.UnpackTo(&opaque))
    return {{"type", any.type_url()}, {"base64", absl::Base64Escape(any.value())}};
  if (opaque.format().starts_with("json://")) {
    bool too_deep = false;
    const auto watch_depth = [&](int depth, Json::parse_event_t, Json&) {
      too_deep = too_deep || depth > kMaxDepth;
      return !too_deep;
    };
    Json parsed = Json::parse(opaque.data(), watch_depth, /*allow_exceptions=*/false);
    if (!parsed.is_discarded() && !too_deep) return parsed;
  }
  return {{"type", opaque.format()}, {"base64", absl::Base64Escape(opaque.data())}};
}

}  // namespace

Json MessageToJson(const google::protobuf::Message& message) {
  google::protobuf::json::PrintOptions options;
  options.preserve_proto_field_names = true;
  options.always_print_fields_with_no_presence = true;
  std::string text;
  if (!google::protobuf::json::MessageToJsonString(message, &text, options).ok()) return nullptr;
  return Json::parse(text);
}

Json EventToJson(const Event& event) {
  switch (event.value_case()) {
    case Event::kBooleanValue:
      return event.boolean_value();
    case Event::kInt64Value:
      return event.int64_value();
    case Event::kFloatValue:
      return event.float_value();
    case Event::kDoubleValue:
      return event.double_value();
    case Event::kStringValue:
      return event.string_value();
    case Event::kBooleanTensor:
      return TensorToJson<bool>(event.boolean_tensor());
    case Event::kByteTensor:
      return TensorToJson<uint8_t>(event.byte_tensor());
    case Event::kInt64Tensor:
      return TensorToJson<int64_t>(event.int64_tensor());
    case Event::kFloatTensor:
      return TensorToJson<float>(event.float_tensor());
    case Event::kDoubleTensor:
      return TensorToJson<double>(event.double_tensor());
    case Event::kStringTensor:
      return TensorToJson<std::string>(event.string_tensor());
    case Event::kAnyValue:
      return AnyToJson(event.any_value());
    case Event::kEventList: {
      Json list = Json::array();
      for (const Event& item : event.event_list().event()) list.push_back(EventToJson(item));
      return list;
    }
    case Event::kEventDict: {
      // Sorted, since a Protobuf map has no order.
      std::map<std::string, Json> items;
      for (const auto& [key, item] : event.event_dict().event()) items[key] = EventToJson(item);
      return items;
    }
    default:
      return nullptr;
  }
}

std::string Dump(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace spotter::tasks
