#include "score/torch/tensor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "base/text.hpp"
#include "kernels/api/error.hpp"
#include "kernels/math/half.hpp"

namespace assay::score {
namespace {

using pickle::Object;
using Kind = Object::Kind;
using Shape = std::vector<std::int64_t>;

constexpr std::size_t kMostAxes = 8;

template <class T>
T load(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <class T>
double plain(const char* bytes) {
  return static_cast<double>(load<T>(bytes));
}

double half(const char* bytes) { return kernels::to_float(load<kernels::Half>(bytes)); }
double brain_float(const char* bytes) { return std::bit_cast<float>(std::uint32_t{load<std::uint16_t>(bytes)} << 16U); }

struct ElementType {
  std::string_view torch_name;
  std::string_view numpy_name;
  std::int64_t bytes;
  double (*read)(const char*);
};

constexpr auto kTypes = std::to_array<ElementType>({
    {"torch.DoubleStorage", "f8", 8, plain<double>},
    {"torch.FloatStorage", "f4", 4, plain<float>},
    {"torch.HalfStorage", "f2", 2, half},
    {"torch.BFloat16Storage", "", 2, brain_float},
    {"torch.LongStorage", "i8", 8, plain<std::int64_t>},
    {"torch.IntStorage", "i4", 4, plain<std::int32_t>},
    {"torch.ShortStorage", "i2", 2, plain<std::int16_t>},
    {"torch.CharStorage", "i1", 1, plain<std::int8_t>},
    {"torch.ByteStorage", "u1", 1, plain<std::uint8_t>},
    {"torch.BoolStorage", "b1", 1, plain<std::uint8_t>},
    {"", "u2", 2, plain<std::uint16_t>},
    {"", "u4", 4, plain<std::uint32_t>},
    {"", "u8", 8, plain<std::uint64_t>},
});

const ElementType& type_named(std::string_view name, std::string_view ElementType::* library) {
  const auto* const type = std::ranges::find(kTypes, name, library);
  if (name.empty() || type == kTypes.end())
    throw InputError(fmt::format("has elements of the type {}, which are no real numbers", excerpt(name)));
  return *type;
}

/// The rest of a name in NumPy's core, which version 2 has renamed; empty for any other name.
std::string_view in_numpy_core(std::string_view name) {
  for (const std::string_view core : {"numpy.core.", "numpy._core."}) {
    if (name.starts_with(core)) return name.substr(core.size());
  }
  return {};
}

[[noreturn]] void malformed() { throw InputError("is not a well-formed tensor or array"); }

const Object& as(const Object* object, Kind kind) {
  if (object == nullptr || object->kind != kind) malformed();
  return *object;
}

const Object* item(const Object* sequence, std::size_t index) {
  const auto& items = as(sequence, Kind::kSequence).items;
  return index < items.size() ? items[index] : nullptr;
}

std::int64_t count_of(const Object* object) {
  if (as(object, Kind::kInteger).integer < 0) malformed();
  return object->integer;
}

Shape counts_of(const Object* sequence) {
  const auto& items = as(sequence, Kind::kSequence).items;
  if (items.size() > kMostAxes) throw InputError(fmt::format("has more than {} axes", kMostAxes));
  Shape counts(items.size());
  std::ranges::transform(items, counts.begin(), count_of);
  return counts;
}

/// Values as they lie in memory.
struct View {
  const ElementType& type;
  std::string bytes;
  Shape shape;
  Shape strides{};  ///< In elements, as is the offset.
  std::int64_t offset = 0;
  bool swapped = false;
};

std::int64_t element_count(const Shape& shape, std::int64_t most) {
  double count = 1;
  for (const std::int64_t length : shape) count *= static_cast<double>(std::max<std::int64_t>(length, 1));
  if (count > static_cast<double>(most))
    throw InputError(fmt::format("has {:.0f} values, where at most {} are expected", count, most));
  return std::ranges::count(shape, 0) > 0 ? 0 : static_cast<std::int64_t>(count);
}

Tensor gather(View view, std::int64_t most) {
  const std::int64_t width = view.type.bytes;
  if (view.strides.size() != view.shape.size()) malformed();
  Tensor tensor = {view.shape, {}, view.type.read == half || view.type.read == brain_float};
  const std::int64_t count = element_count(view.shape, most);
  if (count == 0) return tensor;
  auto last = static_cast<double>(view.offset);
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis)
    last += static_cast<double>(view.shape[axis] - 1) * static_cast<double>(view.strides[axis]);
  const std::int64_t stored = std::ssize(view.bytes) / width;
  if (last >= static_cast<double>(stored)) throw InputError("reaches beyond the end of its data");
  for (std::int64_t n = 0; view.swapped && n < stored; ++n)
    std::reverse(view.bytes.data() + n * width, view.bytes.data() + (n + 1) * width);
  tensor.values.resize(count);
  Shape index(view.shape.size());
  std::int64_t at = view.offset;
  for (double& value : tensor.values) {
    value = view.type.read(&view.bytes[at * width]);
    for (std::size_t axis = index.size(); axis-- > 0; index[axis] = 0) {
      if (++index[axis] < view.shape[axis]) {
        at += view.strides[axis];
        break;
      }
      at -= (view.shape[axis] - 1) * view.strides[axis];
    }
  }
  return tensor;
}

/// The arguments are: storage, offset, shape, strides, requires_grad, hooks, and perhaps flags such as "negated". The
/// storage is: "storage", type, key, device, size.
View torch_view(const Object& call, const ReadStorage& read_storage) {
  const Object* storage = as(item(call.arguments, 0), Kind::kPersistent).arguments;
  if (const Object* flags = item(call.arguments, 6); flags != nullptr && !flags->items.empty())
    throw InputError("is a negated or conjugated view; save its clone()");
  return {type_named(as(item(storage, 1), Kind::kName).text, &ElementType::torch_name),
          read_storage(as(item(storage, 2), Kind::kText).text), counts_of(item(call.arguments, 2)),
          counts_of(item(call.arguments, 3)), count_of(item(call.arguments, 1))};
}

/// Protocol 2 has no bytes, and stores each byte as the character with that code point.
std::string bytes_of(const Object* object) {
  if (object != nullptr && object->kind == Kind::kBytes) return std::string(object->text);
  if (as(object, Kind::kCall).text == "__builtin__.bytes") return {};
  if (object->text != "_codecs.encode" || as(item(object->arguments, 1), Kind::kText).text != "latin1") malformed();
  const std::string_view text = as(item(object->arguments, 0), Kind::kText).text;
  std::string bytes(text.size(), '\0');
  std::size_t count = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    unsigned byte = static_cast<unsigned char>(text[at]);
    if (byte >= 0x80U) {
      if ((byte | 1U) != 0xC3U || ++at == text.size()) malformed();
      byte = (byte << 6U) | (static_cast<unsigned char>(text[at]) & 0x3FU);
    }
    bytes[count++] = static_cast<char>(byte);
  }
  bytes.resize(count);
  return bytes;
}

View numpy_view(const Object* dtype, const Object* data, const Shape& shape, bool column_major, std::int64_t most) {
  if (as(dtype, Kind::kCall).text != "numpy.dtype") malformed();
  const ElementType& type = type_named(as(item(dtype->arguments, 0), Kind::kText).text, &ElementType::numpy_name);
  element_count(shape, most);
  Shape strides(shape.size());
  std::int64_t stride = 1;
  for (std::size_t n = 0; n < shape.size(); ++n) {
    const std::size_t axis = column_major ? n : shape.size() - 1 - n;
    strides[axis] = std::exchange(stride, stride * shape[axis]);
  }
  return {.type = type,
          .bytes = bytes_of(data),
          .shape = shape,
          .strides = strides,
          .swapped = as(item(dtype->state, 1), Kind::kText).text == ">"};
}

View view_of(const Object& call, const ReadStorage& read_storage, std::int64_t most) {
  const Object* arguments = call.arguments;
  const std::string_view numpy_name = in_numpy_core(call.text);
  if (call.text == "torch._utils._rebuild_tensor_v2") return torch_view(call, read_storage);
  if (call.text == "torch._utils._rebuild_parameter")
    return torch_view(as(item(arguments, 0), Kind::kCall), read_storage);
  if (numpy_name == "multiarray.scalar") return numpy_view(item(arguments, 0), item(arguments, 1), {}, false, most);
  if (numpy_name == "numeric._frombuffer") {
    const std::string_view order = as(item(arguments, 3), Kind::kText).text;
    if (order != "C" && order != "F") throw InputError("has permuted axes; save it with pickle protocol 2");
    return numpy_view(item(arguments, 1), item(arguments, 0), counts_of(item(arguments, 2)), order == "F", most);
  }
  if (numpy_name != "multiarray._reconstruct") throw InputError("holds no numbers");
  return numpy_view(item(call.state, 2), item(call.state, 4), counts_of(item(call.state, 1)),
                    as(item(call.state, 3), Kind::kInteger).integer != 0, most);
}

void append_numbers(const Object& object, std::size_t axis, Tensor& tensor) {
  if (axis == tensor.shape.size()) {
    if (object.kind != Kind::kInteger && object.kind != Kind::kReal) throw InputError("holds no numbers");
    tensor.values.push_back(object.kind == Kind::kReal ? object.real : static_cast<double>(object.integer));
    return;
  }
  if (object.kind != Kind::kSequence || std::ssize(object.items) != tensor.shape[axis])
    throw InputError("has rows of different lengths");
  for (const Object* row : object.items) append_numbers(*row, axis + 1, tensor);
}

Tensor from_lists(const Object& object, std::int64_t most) {
  Tensor tensor;
  for (const Object* first = &object; first != nullptr && first->kind == Kind::kSequence; first = item(first, 0)) {
    if (tensor.shape.size() == kMostAxes) malformed();
    tensor.shape.push_back(std::ssize(first->items));
  }
  element_count(tensor.shape, most);
  append_numbers(object, 0, tensor);
  return tensor;
}

}  // namespace

bool names_plain_data(std::string_view name) {
  constexpr auto kInNumpyCore =
      std::to_array<std::string_view>({"multiarray._reconstruct", "multiarray.scalar", "numeric._frombuffer"});
  constexpr auto kOthers = std::to_array<std::string_view>(
      {"torch._utils._rebuild_tensor_v2", "torch._utils._rebuild_parameter", "torch.Size", "numpy.ndarray",
       "numpy.dtype", "_codecs.encode", "__builtin__.bytes", "collections.OrderedDict"});
  return std::ranges::count(kOthers, name) + std::ranges::count(kInNumpyCore, in_numpy_core(name)) +
             std::ranges::count(kTypes, name, &ElementType::torch_name) >
         0;
}

Tensor to_tensor(const Object& object, const ReadStorage& read_storage, std::int64_t most_values) {
  if (object.kind != Kind::kCall) return from_lists(object, most_values);
  return gather(view_of(object, read_storage, most_values), most_values);
}

}  // namespace assay::score
