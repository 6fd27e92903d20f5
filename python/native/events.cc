#include "python/native/events.h"

#include <nanobind/ndarray.h>

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "proto/opaque.h"

namespace spotter::python {
namespace {

constexpr char kBytesType[] = "python:bytes";
constexpr char kByteArrayType[] = "python:bytearray";
constexpr char kListType[] = "python:list";
// Numpy's code for the dtype follows, as in "numpy:<i4".
constexpr std::string_view kNumpyPrefix = "numpy:";
constexpr char kInt64Type[] = "numpy:<i8";
// Protobuf parses messages 100 deep, and each dict takes three of those levels.
constexpr int kDeepestNesting = 24;

template <typename Element, typename Tensor>
nb::object ToArray(Tensor& tensor) {
  auto owned = std::make_unique<Tensor>(std::move(tensor));
  const size_t count = owned->value().size();
  std::vector<size_t> shape(owned->shape().begin(), owned->shape().end());
  if (shape.empty() && count != 1) shape = {count};
  // An empty array needs a pointer too, because numpy treats null as a request to allocate.
  void* const data = count == 0 ? static_cast<void*>(owned.get()) : &(*owned->mutable_value())[0];
  const nb::capsule owner(owned.release(),
                          [](void* each) noexcept { delete static_cast<Tensor*>(each); });
  return nb::ndarray<nb::numpy, Element>(data, shape.size(), shape.data(), owner).cast();
}

// JSON is parsed, and a graph is built. Anything else stays bytes, since it may be a pickle.
nb::object AnyToValue(const google::protobuf::Any& any) {
  compiler_gym::Opaque opaque;
  if (!any.UnpackTo(&opaque)) return ToBytes(any.value());
  nb::bytes data = ToBytes(opaque.data());
  if (opaque.format() == internal::kGraphFormat)
    return nb::module_::import_("gym_spotter._graph").attr("from_json")(data);
  try {
    if (opaque.format().starts_with("json://"))
      return nb::module_::import_("json").attr("loads")(data);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
  }
  return data;
}

nb::object ToProtocolValue(Event event) {
  switch (event.value_case()) {
    case Event::kBooleanValue:
      return nb::bool_(event.boolean_value());
    case Event::kInt64Value:
      return nb::int_(event.int64_value());
    case Event::kFloatValue:
      return nb::float_(event.float_value());
    case Event::kDoubleValue:
      return nb::float_(event.double_value());
    case Event::kStringValue:
      return ToText(event.string_value());
    case Event::kBooleanTensor:
      return ToArray<bool>(*event.mutable_boolean_tensor());
    case Event::kByteTensor:
      return ToArray<uint8_t>(*event.mutable_byte_tensor());
    case Event::kInt64Tensor:
      return ToArray<int64_t>(*event.mutable_int64_tensor());
    case Event::kFloatTensor:
      return ToArray<float>(*event.mutable_float_tensor());
    case Event::kDoubleTensor:
      return ToArray<double>(*event.mutable_double_tensor());
    case Event::kStringTensor:
      return nb::tuple(nb::object(ToDict(event.string_tensor())["value"]));
    case Event::kAnyValue:
      return AnyToValue(event.any_value());
    case Event::kEventList: {
      nb::list items;
      for (Event& item : *event.mutable_event_list()->mutable_event())
        items.append(ToValue(std::move(item)));
      return nb::tuple(items);
    }
    case Event::kEventDict: {
      // Protobuf's maps have no fixed order. Gymnasium's Dict spaces sort their keys.
      std::map<std::string_view, Event*> sorted;
      for (auto& [key, item] : *event.mutable_event_dict()->mutable_event()) sorted[key] = &item;
      nb::dict items;
      for (const auto& [key, item] : sorted) items[ToText(key)] = ToValue(std::move(*item));
      return items;
    }
    default:
      return nb::none();
  }
}

nb::handle NumpyType(const char* name) {
  // The module keeps the type alive.
  return nb::object(nb::module_::import_("numpy").attr(name));
}

[[noreturn]] void RefuseType(nb::handle type) {
  throw nb::type_error(
      absl::StrCat("a value of type ", FromText(nb::str(type)), " cannot be sent").c_str());
}

// Protobuf refuses to parse text that is not UTF-8, so a lone surrogate must raise here.
std::string StrictText(nb::handle text) {
  Py_ssize_t size = 0;
  const char* const data = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (!data) throw nb::python_error();
  return {data, static_cast<size_t>(size)};
}

template <typename Element, typename Tensor>
void FillTensor(nb::handle array, const char* dtype, Tensor& tensor) {
  const nb::object packed =
      array.attr("astype")(dtype, nb::arg("order") = "C", nb::arg("copy") = false);
  const auto view = nb::cast<nb::ndarray<const Element>>(packed, /*convert=*/false);
  tensor.mutable_shape()->Assign(view.shape_ptr(), view.shape_ptr() + view.ndim());
  if constexpr (std::is_same_v<Element, uint8_t>) {
    tensor.set_value(std::string_view(reinterpret_cast<const char*>(view.data()), view.size()));
  } else {
    tensor.mutable_value()->Assign(view.data(), view.data() + view.size());
  }
}

template <typename Bytes>
void FillFromBytes(const Bytes& bytes, const char* type, Event& event) {
  event.mutable_byte_tensor()->set_value(std::string_view(bytes.c_str(), bytes.size()));
  event.mutable_byte_tensor()->add_shape(bytes.size());
  event.set_type_id(type);
}

void FillEvent(nb::handle value, int depth, Event& event);

void FillFromNumpy(nb::handle value, bool is_array, Event& event) {
  const nb::object dtype = value.attr("dtype");
  // A code has the byte order, the kind and the size in bytes.
  const std::string code = StrictText(nb::object(dtype.attr("str")));
  const char kind = code[1];
  if (code.size() != 3 || !absl::StrContains("biuf", kind)) RefuseType(dtype);
  if (!is_array && code == "<f4") return event.set_float_value(nb::cast<float>(value));
  if (!is_array) {
    FillEvent(nb::object(value.attr("item")()), 0, event);
  } else if (kind == 'b') {
    return FillTensor<bool>(value, "?", *event.mutable_boolean_tensor());
  } else if (code == "|u1") {
    return FillTensor<uint8_t>(value, "u1", *event.mutable_byte_tensor());
  } else if (code == "<f4") {
    return FillTensor<float>(value, "f4", *event.mutable_float_tensor());
  } else if (kind == 'f') {
    FillTensor<double>(value, "f8", *event.mutable_double_tensor());
  } else {
    FillTensor<int64_t>(value, "i8", *event.mutable_int64_tensor());
  }
  if (!is_array || (code != "<f8" && code != "<i8"))
    event.set_type_id(absl::StrCat(kNumpyPrefix, code));
}

template <typename Map>
void FillMap(nb::handle mapping, int depth, Map& events) {
  for (const nb::handle item : mapping.attr("items")()) {
    const nb::object key = item[0];
    if (!nb::isinstance<nb::str>(key))
      throw nb::type_error(("a key must be a str, not " + FromText(nb::repr(key))).c_str());
    const std::string name = StrictText(key);
    try {
      FillEvent(nb::object(item[1]), depth + 1, events[name]);
    } catch (const nb::builtin_exception& error) {
      if (depth > 0) throw;
      throw nb::builtin_exception(error.type(),
                                  absl::StrCat("in \"", name, "\", ", error.what()).c_str());
    }
  }
}

void FillEvent(nb::handle value, int depth, Event& event) {
  if (depth > kDeepestNesting)
    throw nb::value_error(
        absl::StrCat("a value is nested over ", kDeepestNesting, " deep").c_str());
  static const nb::handle array_type = NumpyType("ndarray");
  static const nb::handle scalar_type = NumpyType("generic");
  static const nb::handle int64_type = NumpyType("int64");
  if (value.is_none()) return;
  if (value.type().is(int64_type)) {
    // A vector's discrete actions have this type, so it skips the slower general case.
    event.set_int64_value(PyLong_AsLongLong(value.ptr()));
    event.set_type_id(kInt64Type);
  } else if (nb::isinstance<nb::bool_>(value)) {
    event.set_boolean_value(nb::cast<bool>(value));
  } else if (nb::isinstance<nb::int_>(value)) {
    int64_t number = 0;
    if (!nb::try_cast(value, number)) throw nb::value_error("an integer does not fit 64 bits");
    event.set_int64_value(number);
  } else if (nb::isinstance<nb::str>(value)) {
    event.set_string_value(StrictText(value));
  } else if (nb::isinstance<nb::bytes>(value)) {
    FillFromBytes(nb::borrow<nb::bytes>(value), kBytesType, event);
  } else if (nb::isinstance<nb::bytearray>(value)) {
    FillFromBytes(nb::borrow<nb::bytearray>(value), kByteArrayType, event);
  } else if (const bool is_array = nb::isinstance(value, array_type);
             is_array || nb::isinstance(value, scalar_type)) {
    FillFromNumpy(value, is_array, event);
  } else if (nb::isinstance<nb::float_>(value)) {
    // This test follows numpy's, because a numpy.float64 is a float too.
    event.set_double_value(nb::cast<double>(value));
  } else if (nb::isinstance<nb::tuple>(value) || nb::isinstance<nb::list>(value)) {
    compiler_gym::ListEvent& list = *event.mutable_event_list();
    for (const nb::handle item : value) FillEvent(item, depth + 1, *list.add_event());
    if (nb::isinstance<nb::list>(value)) event.set_type_id(kListType);
  } else if (nb::isinstance<nb::dict>(value)) {
    FillMap(value, depth, *event.mutable_event_dict()->mutable_event());
  } else {
    RefuseType(nb::object(value.type().attr("__name__")));
  }
}

}  // namespace

Event ToEvent(nb::handle value) {
  Event event;
  FillEvent(value, 0, event);
  return event;
}

EventMap ToEvents(nb::handle mapping) {
  EventMap events;
  FillMap(mapping, 0, events);
  return events;
}

nb::object ToValue(Event event) {
  if (event.type_id().empty()) return ToProtocolValue(std::move(event));
  const std::string type = event.type_id();
  const std::string& bytes = event.byte_tensor().value();
  if (type == kBytesType) return ToBytes(bytes);
  if (type == kByteArrayType) return nb::bytearray(bytes.data(), bytes.size());
  static const nb::handle int64_type = NumpyType("int64");
  if (type == kInt64Type && event.has_int64_value()) return int64_type(event.int64_value());
  nb::object value = ToProtocolValue(std::move(event));
  if (type == kListType) return nb::list(value);
  std::string_view code = type;
  if (!absl::ConsumePrefix(&code, kNumpyPrefix)) return value;
  static const nb::handle dtype_type = NumpyType("dtype");
  const nb::object dtype = dtype_type(ToText(code));
  return nb::hasattr(value, "astype") ? value.attr("astype")(dtype) : dtype.attr("type")(value);
}

nb::dict ToValues(EventMap events) {
  nb::dict values;
  for (auto& [key, event] : events) values[ToText(key)] = ToValue(std::move(event));
  return values;
}

}  // namespace spotter::python
