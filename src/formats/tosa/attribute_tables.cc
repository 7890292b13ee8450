#include "formats/tosa/attribute_tables.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "formats/tosa/elements.h"

namespace weft::tosa {
namespace {

template <size_t count>
void read_list(std::string_view name, const flatbuffers::Vector<int32_t>* stored, std::array<int32_t, count>& list) {
  const std::span<const int32_t> entries = view_of(stored);
  if (entries.size() != count) {
    fail(ErrorKind::invalid_file, "{} has {} entries, but must have {}", name, entries.size(), count);
  }
  std::ranges::copy(entries, list.begin());
}

// Reads the table into a struct of its kind.
class TableReader {
 public:
  TableReader(const wire::Operator& stored, DType operand) : table_(stored.fields()), operand_(operand) {}

  template <Op::Code code>
  void operator()(kind::AlongAxis<code>& to) const {
    to.axis = as<wire::AxisFields>().axis();
  }
  template <Op::Code code>
  void operator()(kind::Extreme<code>& to) const {
    to.nan_mode = NanPropagationMode{as<wire::NanFields>().nan_mode()};
  }
  template <Op::Code code>
  void operator()(kind::ExtremeAlongAxis<code>& to) const {
    const auto& from = as<wire::AxisNanFields>();
    to = {from.axis(), NanPropagationMode{from.nan_mode()}};
  }
  template <class Convolution>
    requires requires { &Convolution::dilation; }
  void operator()(Convolution& to) const {
    const auto& from = as<wire::ConvolutionFields>();
    to = {.local_bound = from.local_bound(), .acc_type = DType{from.acc_type()}};
    read_list("pad", from.pad(), to.pad);
    read_list("stride", from.stride(), to.stride);
    read_list("dilation", from.dilation(), to.dilation);
  }
  void operator()(kind::TransposeConv2d& to) const {
    const auto& from = as<wire::TransposeConvolutionFields>();
    to = {.local_bound = from.local_bound(), .acc_type = DType{from.acc_type()}};
    read_list("out_pad", from.out_pad(), to.out_pad);
    read_list("stride", from.stride(), to.stride);
  }
  void operator()(kind::AvgPool2d& to) const {
    const auto& from = as<wire::AveragePoolFields>();
    read_window(from, to);
    to.acc_type = DType{from.acc_type()};
  }
  void operator()(kind::MaxPool2d& to) const {
    const auto& from = as<wire::MaxPoolFields>();
    read_window(from, to);
    to.nan_mode = NanPropagationMode{from.nan_mode()};
  }
  void operator()(kind::Fft2d& to) const {
    to = {as<wire::FftFields>().inverse(), as<wire::FftFields>().local_bound()};
  }
  void operator()(kind::Rfft2d& to) const { to = {as<wire::RealFftFields>().local_bound()}; }
  void operator()(kind::Clamp& to) const {
    const auto& from = as<wire::ClampFields>();
    to = {bound("min_val", view_of(from.min_val())), bound("max_val", view_of(from.max_val())),
          NanPropagationMode{from.nan_mode()}};
  }
  void operator()(kind::ArithmeticRightShift& to) const { to = {as<wire::ShiftFields>().round()}; }
  void operator()(kind::Transpose& to) const { to = {view_of(as<wire::TransposeFields>().perms())}; }
  void operator()(kind::Resize& to) const { to = {ResizeMode{as<wire::ResizeFields>().mode()}}; }
  void operator()(kind::Rescale& to) const {
    const auto& from = as<wire::RescaleFields>();
    to = {from.scale32(), RoundingMode{from.rounding_mode()}, from.per_channel(), from.input_unsigned(),
          from.output_unsigned()};
  }
  void operator()(kind::Custom& to) const {
    const auto& from = as<wire::CustomFields>();
    to = {view_of(from.operator_name()), view_of(from.domain_name()), view_of(from.implementation_attrs())};
  }
  template <class Kind>
    requires(Kind::op == Op::COND_IF || Kind::op == Op::WHILE_LOOP)
  void operator()(Kind& to) const {
    to = {view_of(as<wire::RegionPairFields>().first()), view_of(as<wire::RegionPairFields>().second())};
  }

 private:
  template <class Table>
  const Table& as() const {
    if (table_ == nullptr) fail(ErrorKind::invalid_file, "the attribute table is missing");
    return *static_cast<const Table*>(table_);
  }

  template <class Table, class Pool>
  static void read_window(const Table& from, Pool& to) {
    read_list("kernel", from.kernel(), to.kernel);
    read_list("stride", from.stride(), to.stride);
    read_list("pad", from.pad(), to.pad);
  }

  double bound(std::string_view name, std::span<const std::byte> bytes) const {
    if (bytes.size() < stored_bytes(operand_, 1)) {
      fail(ErrorKind::invalid_file, "{} has {} bytes, which is too few for {}", name, bytes.size(), operand_);
    }
    return load_element(operand_, bytes).real();
  }

  const void* table_;
  DType operand_;
};

// The order in which arguments are evaluated differs among compilers, and would be the order of the file's bytes. So
// no call here has two arguments that write.
class TableWriter {
 public:
  using Table = flatbuffers::Offset<void>;

  TableWriter(flatbuffers::FlatBufferBuilder& out, DType operand) : out_(out), operand_(operand) {}

  Table operator()(kind::Empty) const { return out_.EndTable(out_.StartTable()); }
  template <Op::Code code>
  Table operator()(kind::AlongAxis<code> from) const {
    return wire::CreateAxisFields(out_, from.axis).Union();
  }
  template <Op::Code code>
  Table operator()(kind::Extreme<code> from) const {
    return wire::CreateNanFields(out_, raw(from.nan_mode)).Union();
  }
  template <Op::Code code>
  Table operator()(kind::ExtremeAlongAxis<code> from) const {
    return wire::CreateAxisNanFields(out_, from.axis, raw(from.nan_mode)).Union();
  }
  template <class Convolution>
    requires requires { &Convolution::dilation; }
  Table operator()(const Convolution& from) const {
    const auto [pad, stride, dilation] = lists(from.pad, from.stride, from.dilation);
    return wire::CreateConvolutionFields(out_, pad, stride, dilation, from.local_bound, raw(from.acc_type)).Union();
  }
  Table operator()(const kind::TransposeConv2d& from) const {
    const auto [pad, stride] = lists(from.out_pad, from.stride);
    return wire::CreateTransposeConvolutionFields(out_, pad, stride, from.local_bound, raw(from.acc_type)).Union();
  }
  Table operator()(const kind::AvgPool2d& from) const {
    const auto [kernel, stride, pad] = lists(from.kernel, from.stride, from.pad);
    return wire::CreateAveragePoolFields(out_, kernel, stride, pad, raw(from.acc_type)).Union();
  }
  Table operator()(const kind::MaxPool2d& from) const {
    const auto [kernel, stride, pad] = lists(from.kernel, from.stride, from.pad);
    return wire::CreateMaxPoolFields(out_, kernel, stride, pad, raw(from.nan_mode)).Union();
  }
  Table operator()(kind::Fft2d from) const {
    return wire::CreateFftFields(out_, from.inverse, from.local_bound).Union();
  }
  Table operator()(kind::Rfft2d from) const { return wire::CreateRealFftFields(out_, from.local_bound).Union(); }
  Table operator()(const kind::Clamp& from) const {
    const std::array bounds{bound("min_val", from.min_val), bound("max_val", from.max_val)};
    const std::array written{write_bytes(out_, bounds[0]), write_bytes(out_, bounds[1])};
    return wire::CreateClampFields(out_, written[0], written[1], raw(from.nan_mode)).Union();
  }
  Table operator()(kind::ArithmeticRightShift from) const { return wire::CreateShiftFields(out_, from.round).Union(); }
  Table operator()(const kind::Transpose& from) const {
    return wire::CreateTransposeFields(out_, lists(from.perms)[0]).Union();
  }
  Table operator()(kind::Resize from) const { return wire::CreateResizeFields(out_, raw(from.mode)).Union(); }
  Table operator()(kind::Rescale from) const {
    return wire::CreateRescaleFields(out_, from.scale32, raw(from.rounding_mode), from.per_channel, from.input_unsigned,
                                     from.output_unsigned)
        .Union();
  }
  Table operator()(const kind::Custom& from) const {
    const auto [name, domain] = texts(from.operator_name, from.domain_name);
    return wire::CreateCustomFields(out_, name, domain, write_bytes(out_, from.implementation_attrs)).Union();
  }
  Table operator()(const kind::CondIf& from) const { return regions(from.then_graph, from.else_graph); }
  Table operator()(const kind::WhileLoop& from) const { return regions(from.cond_graph, from.body_graph); }

 private:
  template <class Enum>
  static uint32_t raw(Enum value) {
    return static_cast<uint32_t>(value);
  }

  template <class... Lists>
  std::array<flatbuffers::Offset<flatbuffers::Vector<int32_t>>, sizeof...(Lists)> lists(const Lists&... each) const {
    return {out_.CreateVector(std::to_address(each.begin()), each.size())...};
  }

  std::array<flatbuffers::Offset<flatbuffers::String>, 2> texts(std::string_view first, std::string_view second) const {
    return {out_.CreateString(std::string(first)), out_.CreateString(std::string(second))};
  }

  Table regions(std::string_view first, std::string_view second) const {
    const auto names = texts(first, second);
    return wire::CreateRegionPairFields(out_, names[0], names[1]).Union();
  }

  std::vector<std::byte> bound(std::string_view name, double value) const {
    const Scalar element = Scalar::from_real(data_type(operand_), value);
    if (!is_float(operand_) && element.real() != value) {
      fail(ErrorKind::invalid_argument, "{} is {}, which is not a value of {}", name, value, operand_);
    }
    return stored_element(operand_, element);
  }

  flatbuffers::FlatBufferBuilder& out_;
  DType operand_;
};

// The kind that `tag` names, if it has fields, searching the alternatives from `index` on.
template <size_t index = 1>
OpAttributes read_kind(Op tag, const TableReader& reader) {
  if constexpr (index == std::variant_size_v<OpAttributes>) {
    return kind::Empty{tag};
  } else {
    using Kind = std::variant_alternative_t<index, OpAttributes>;
    if (tag != Kind::op) return read_kind<index + 1>(tag, reader);
    Kind attributes;
    reader(attributes);
    return attributes;
  }
}

template <class... Kinds>
bool has_fields(Op op, const std::variant<kind::Empty, Kinds...>&) {
  return ((op == Kinds::op) || ...);
}

}  // namespace

Axes::Axes(std::span<const int32_t> axes) : size_(axes.size()) {
  if (size_ > capacity) fail(ErrorKind::invalid_argument, "{} axes are listed, and the limit is {}", size_, capacity);
  std::ranges::copy(axes, axes_.begin());
}

Op OperatorKind::op() const {
  return std::visit([](const auto& attributes) { return attributes.op; }, attributes_);
}

OpAttributes read_attributes(Op tag, const wire::Operator& stored, DType operand) {
  if (const wire::CastFields* cast = stored.fields_as_cast(); cast != nullptr && cast->input_unsigned()) {
    fail(ErrorKind::unsupported, "input_unsigned is set, which TOSA 1.0 lacks");
  }
  return read_kind(tag, TableReader(stored, operand));
}

flatbuffers::Offset<void> write_attributes(flatbuffers::FlatBufferBuilder& out, const OpAttributes& attributes,
                                           DType operand) {
  if (const auto* empty = std::get_if<kind::Empty>(&attributes);
      empty != nullptr && has_fields(empty->op, attributes)) {
    fail(ErrorKind::invalid_argument, "the operator has attributes, so it must be given as its own kind");
  }
  return std::visit(TableWriter(out, operand), attributes);
}

flatbuffers::Offset<flatbuffers::Vector<uint8_t>> write_bytes(flatbuffers::FlatBufferBuilder& out,
                                                              std::span<const std::byte> bytes) {
  out.ForceVectorAlignment(bytes.size(), 1, 8);
  return out.CreateVector(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
}

}  // namespace weft::tosa
