#include "capi/onnxruntime/values.h"

#include <algorithm>

#include "base/data_type.h"
#include "capi/onnxruntime/boundary.h"
#include "formats/onnx/schema.h"

namespace weft::ort {
namespace {

constexpr int tensor_kind = 1;  // Of ONNXType.

OperandDescriptor to_descriptor(const int64_t* shape, size_t rank, int element_type) {
  const std::span sizes = capi::array(shape, rank, "the shape");
  return {onnx::data_type(element_type), {sizes.begin(), sizes.end()}};
}

Value wrap(void* data, size_t length, OperandDescriptor descriptor) {
  const size_t needed = descriptor.byte_length();
  if (length < needed)
    fail(ErrorKind::invalid_argument, "the data has {} bytes, but {} takes {}", length, descriptor, needed);
  return {std::move(descriptor), capi::array(static_cast<std::byte*>(data), needed, "the data")};
}

void* element_at(const Value& value, std::span<const int64_t> position) {
  const auto& [type, shape] = value.descriptor;
  const auto is_inside = [](int64_t index, int64_t size) { return index >= 0 && index < size; };
  if (!std::ranges::equal(position, shape, is_inside) || bit_width(type) < 8) {
    fail(ErrorKind::invalid_argument, "{} is not the address of an element of {}",
         std::vector(position.begin(), position.end()), value.descriptor);
  }
  int64_t offset = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) offset = offset * shape[axis] + position[axis];
  return value.bytes.data() + offset * element_size(type);
}

// -1 if a size is dynamic.
size_t element_count(const TensorInfo& info) {
  if (std::ranges::any_of(info.sizes, [](int64_t size) { return size < 0; })) return SIZE_MAX;
  return OperandDescriptor{uint8, info.sizes}.element_count();
}

Functions tensor_functions() {
  return {
      with_status("CreateTensorAsOrtValue",
                  [](Allocator& allocator, const int64_t* shape, size_t rank, int type, Value*& made) {
                    made = new Value(allocator, to_descriptor(shape, rank, type));
                  }),
      with_status("CreateTensorWithDataAsOrtValue",
                  [](const MemoryInfo&, void* data, size_t length, const int64_t* shape, size_t rank, int type,
                     Value*& made) { made = new Value(wrap(data, length, to_descriptor(shape, rank, type))); }),
      with_status(
          "CreateTensorWithDataAndDeleterAsOrtValue",
          [](Allocator& deleter, void* data, size_t length, const int64_t* shape, size_t rank, int type, Value*& made) {
            // The data stay the caller's unless all goes well.
            auto value = std::make_unique<Value>(wrap(data, length, to_descriptor(shape, rank, type)));
            value->owner = std::shared_ptr<void>(data, FreeBlock());
            std::get_deleter<FreeBlock>(value->owner)->allocator = &deleter;
            made = value.release();
          }),
      releasing<Value>("ReleaseValue"),
      with_status("IsTensor", [](const Value&, int& answer) { answer = 1; }),
      with_status("HasValue", [](const Value&, int& answer) { answer = 1; }),
      with_status("IsSparseTensor", [](const Value&, int& answer) { answer = 0; }),
      with_status("GetValueType", [](const Value&, int& kind) { kind = tensor_kind; }),
      with_status("GetTensorMutableData", [](Value& value, void*& data) { data = value.bytes.data(); }),
      with_status("GetTensorData", [](const Value& value, const void*& data) { data = value.bytes.data(); }),
      with_status("GetTensorSizeInBytes", [](const Value& value, size_t& size) { size = value.bytes.size(); }),
      with_status("GetTensorMemoryInfo", [](const Value&, const MemoryInfo*& info) { info = &host_memory(); }),
      with_status("TensorAt",
                  [](Value& value, const int64_t* position, size_t rank, void*& element) {
                    element = element_at(value, capi::array(position, rank, "the position"));
                  }),
      with_status("GetTensorTypeAndShape",
                  [](const Value& value, TensorInfo*& made) { made = new TensorInfo(value.descriptor); }),
      with_status("GetTypeInfo",
                  [](const Value& value, TensorInfo*& made) { made = new TensorInfo(value.descriptor); }),
      with_status("GetTensorElementTypeAndShapeDataReference",
                  [](const Value& value, int& type, const int64_t*& shape, size_t& rank) {
                    type = static_cast<int>(onnx::type_code(value.descriptor.data_type));
                    rank = value.descriptor.shape.size();
                    shape = rank > 0 ? value.descriptor.shape.data() : nullptr;
                  }),
  };
}

}  // namespace

Value::Value(Allocator& allocator, const OperandDescriptor& descriptor)
    : descriptor(descriptor), owner(allocate<std::byte>(allocator, descriptor.byte_length())) {
  bytes = {static_cast<std::byte*>(owner.get()), descriptor.byte_length()};
}

TensorInfo::TensorInfo(const OperandDescriptor& descriptor)
    : element_type(static_cast<int>(onnx::type_code(descriptor.data_type))),
      sizes(descriptor.shape),
      names(sizes.size()) {}

TensorInfo::TensorInfo(const Port& port)
    : element_type(static_cast<int>(onnx::type_code(port.data_type))), has_shape(port.shape.has_value()) {
  for (const Dimension& axis : port.shape.value_or(std::vector<Dimension>())) {
    sizes.push_back(axis.size.value_or(-1));
    names.push_back(axis.name);
  }
}

Functions value_functions() {
  using Info = const TensorInfo&;
  // A tensor's type is no other kind, to which it casts as null.
  const auto cast_to_other = [](Info, const void*& other) { other = nullptr; };
  Functions all = tensor_functions();
  all.insert(
      all.end(),
      {
          creating<TensorInfo>("CreateTensorTypeAndShapeInfo"),
          releasing<TensorInfo>("ReleaseTensorTypeAndShapeInfo"),
          releasing<TensorInfo>("ReleaseTypeInfo"),
          with_status("GetOnnxTypeFromTypeInfo", [](Info, int& kind) { kind = tensor_kind; }),
          with_status("CastTypeInfoToTensorInfo", [](Info info, const TensorInfo*& same) { same = &info; }),
          with_status("CastTypeInfoToMapTypeInfo", cast_to_other),
          with_status("CastTypeInfoToOptionalTypeInfo", cast_to_other),
          with_status("CastTypeInfoToSequenceTypeInfo", cast_to_other),
          with_status("GetDenotationFromTypeInfo",
                      [](Info, const char*& text, size_t& length) {
                        text = "";
                        length = 0;
                      }),
          with_status("GetTensorElementType", [](Info info, int& type) { type = info.element_type; }),
          with_status("SetTensorElementType", [](TensorInfo& info, int type) { info.element_type = type; }),
          plain("TensorTypeAndShape_HasShape", [](Info info) { return info.has_shape; }),
          with_status("GetDimensionsCount", [](Info info, size_t& rank) { rank = info.sizes.size(); }),
          with_status("GetTensorShapeElementCount", [](Info info, size_t& count) { count = element_count(info); }),
          with_status("GetDimensions",
                      [](Info info, int64_t* sizes, size_t room) {
                        const std::span given = capi::array(sizes, std::min(room, info.sizes.size()), "the sizes");
                        std::copy_n(info.sizes.begin(), given.size(), given.begin());
                      }),
          with_status("GetSymbolicDimensions",
                      [](Info info, const char** names, size_t room) {
                        const std::span given = capi::array(names, std::min(room, info.names.size()), "the names");
                        for (size_t axis = 0; axis < given.size(); ++axis) given[axis] = info.names[axis].c_str();
                      }),
          with_status("SetDimensions",
                      [](TensorInfo& info, const int64_t* sizes, size_t rank) {
                        const std::span given = capi::array(sizes, rank, "the sizes");
                        info.names.resize(rank);
                        info.sizes.assign(given.begin(), given.end());
                      }),
          with_status("SetSymbolicDimensions",
                      [](TensorInfo& info, const char** names, size_t rank) {
                        std::vector<std::string> copies;
                        for (const char* name : capi::array(names, rank, "the names"))
                          copies.emplace_back(capi::text(name, "a name"));
                        info.sizes.resize(std::max(rank, info.sizes.size()), -1);
                        copies.resize(info.sizes.size());
                        info.names = std::move(copies);
                      }),
      });
  return all;
}

}  // namespace weft::ort
