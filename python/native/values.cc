#include "python/native/values.h"

#include <stdexcept>
#include <vector>

#include "absl/strings/str_cat.h"
#include "proto/extras.h"

namespace spotter::python {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

constexpr char kDetails[] = "details";

bool IsSpace(const Message& message) {
  return message.GetDescriptor() == compiler_gym::Space::descriptor();
}

nb::object Checked(PyObject* object) {
  if (!object) throw nb::python_error();
  return nb::steal(object);
}

// `index` is ignored unless the field is repeated.
nb::object ReadField(const Message& message, const FieldDescriptor* field, int index) {
  const Reflection& fields = *message.GetReflection();
#define SPOTTER_GET(Type)                                                 \
  (field->is_repeated() ? fields.GetRepeated##Type(message, field, index) \
                        : fields.Get##Type(message, field))
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      return nb::cast(SPOTTER_GET(Int32));
    case FieldDescriptor::CPPTYPE_INT64:
      return nb::cast(SPOTTER_GET(Int64));
    case FieldDescriptor::CPPTYPE_UINT32:
      return nb::cast(SPOTTER_GET(UInt32));
    case FieldDescriptor::CPPTYPE_UINT64:
      return nb::cast(SPOTTER_GET(UInt64));
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return nb::cast(SPOTTER_GET(Double));
    case FieldDescriptor::CPPTYPE_FLOAT:
      return nb::cast(SPOTTER_GET(Float));
    case FieldDescriptor::CPPTYPE_BOOL:
      return nb::cast(SPOTTER_GET(Bool));
    case FieldDescriptor::CPPTYPE_ENUM:
      return ToText(SPOTTER_GET(Enum)->name());
    case FieldDescriptor::CPPTYPE_STRING:
      if (field->type() == FieldDescriptor::TYPE_BYTES) return ToBytes(SPOTTER_GET(String));
      return ToText(SPOTTER_GET(String));
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return ToDict(SPOTTER_GET(Message));
  }
#undef SPOTTER_GET
  return nb::none();
}

// Sets the field, or appends to it if it is repeated.
void WriteField(nb::handle value, const FieldDescriptor* field, Message& message) {
  const Reflection& fields = *message.GetReflection();
#define SPOTTER_PUT(Type, converted)                                   \
  (field->is_repeated() ? fields.Add##Type(&message, field, converted) \
                        : fields.Set##Type(&message, field, converted))
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT64:
      return SPOTTER_PUT(Int64, nb::cast<int64_t>(value));
    case FieldDescriptor::CPPTYPE_UINT64:
      return SPOTTER_PUT(UInt64, nb::cast<uint64_t>(value));
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return SPOTTER_PUT(Double, nb::cast<double>(value));
    case FieldDescriptor::CPPTYPE_FLOAT:
      return SPOTTER_PUT(Float, static_cast<float>(nb::cast<double>(value)));
    case FieldDescriptor::CPPTYPE_BOOL:
      return SPOTTER_PUT(Bool, nb::cast<bool>(value));
    case FieldDescriptor::CPPTYPE_STRING:
      // Encode a str as strict UTF-8, or the message would not parse.
      return SPOTTER_PUT(String,
                         FromText(nb::isinstance<nb::str>(value) ? value.attr("encode")() : value));
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return FillFromDict(value, field->is_repeated() ? *fields.AddMessage(&message, field)
                                                      : *fields.MutableMessage(&message, field));
    default:
      throw std::invalid_argument(absl::StrCat("cannot set ", field->full_name()));
  }
#undef SPOTTER_PUT
}

}  // namespace

nb::object ToText(std::string_view bytes) {
  return Checked(
      PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "surrogateescape"));
}

std::string FromText(nb::handle text) {
  nb::object value = Checked(PyOS_FSPath(text.ptr()));
  if (nb::isinstance<nb::str>(value))
    value = Checked(PyUnicode_AsEncodedString(value.ptr(), "utf-8", "surrogateescape"));
  const auto bytes = nb::borrow<nb::bytes>(value);
  return {bytes.c_str(), bytes.size()};
}

std::vector<std::string> ReadWords(const nb::iterable& words) {
  std::vector<std::string> result;
  for (const nb::handle word : words) result.push_back(FromText(word));
  return result;
}

nb::bytes ToBytes(std::string_view bytes) { return nb::bytes(bytes.data(), bytes.size()); }

nb::dict ToDict(const Message& message) {
  const Reflection& fields = *message.GetReflection();
  nb::dict dict;
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor* field = message.GetDescriptor()->field(i);
    if (field->is_repeated()) {
      nb::list items;
      for (int j = 0; j < fields.FieldSize(message, field); ++j)
        items.append(ReadField(message, field, j));
      dict[ToText(field->name())] = items;
    } else if (!field->has_presence() || fields.HasField(message, field)) {
      dict[ToText(field->name())] = ReadField(message, field, 0);
    }
  }
  if (IsSpace(message)) {
    const auto& space = static_cast<const compiler_gym::Space&>(message);
    if (const auto details = internal::Attached<extras::SpaceDetails>(space))
      dict[kDetails] = ToDict(*details);
  }
  return dict;
}

void FillFromDict(nb::handle dict, Message& message) {
  for (const auto [name, value] : nb::cast<nb::dict>(dict)) {
    if (IsSpace(message) && FromText(name) == kDetails) {
      internal::Attach(static_cast<compiler_gym::Space&>(message),
                       FromDict<extras::SpaceDetails>(value));
      continue;
    }
    const FieldDescriptor* field = message.GetDescriptor()->FindFieldByName(FromText(name));
    if (!field) throw std::invalid_argument("there is no field " + FromText(name));
    try {
      if (!field->is_repeated()) {
        WriteField(value, field, message);
        continue;
      }
      for (const nb::handle item : value) WriteField(item, field, message);
    } catch (const nb::cast_error&) {
      throw std::invalid_argument(absl::StrCat("a value does not fit ", field->full_name()));
    }
  }
}

nb::object TakeException(nb::python_error& error) {
  error.restore();
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  if (traceback) PyException_SetTraceback(value, traceback);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  return nb::steal(value);
}

}  // namespace spotter::python
