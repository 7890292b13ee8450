// FFT2D and RFFT2D, as a host op that works in double. Other formats get products with constant matrices.
#include <cmath>
#include <complex>
#include <numbers>
#include <optional>

#include "base/error.h"
#include "formats/tosa/lowering/lowering.h"
#include "ir/host_op.h"
#include "ops/matrix.h"

namespace weft::tosa {
namespace {

using Complex = std::complex<double>;

// That of level 8K. Its matrices take 512 MiB.
constexpr size_t max_lowered_length = 8192;

// `step` turns of a circle of `length`. Quarter turns must be exact, or what is 0 by symmetry would not be.
Complex root_of_unity(size_t step, size_t length, bool is_inverse) {
  Complex root = std::polar(1.0, 2 * std::numbers::pi * step / length);
  if (4 * step % length == 0) root = {std::round(root.real()), std::round(root.imag())};
  return is_inverse ? root : std::conj(root);
}

// Stockham's radix-2 transform along the first axis of a matrix, so that its inner loop runs along whole rows.
class ColumnTransform {
 public:
  ColumnTransform(size_t length, bool is_inverse) : length_(length) {
    for (size_t step = 0; step < length / 2; ++step) roots_.push_back(root_of_unity(step, length, is_inverse));
  }

  void operator()(std::span<Complex> matrix, std::span<Complex> spare) const {
    const size_t half = matrix.size() / 2;
    std::span<Complex> from = matrix;
    std::span<Complex> to = spare.first(matrix.size());
    for (size_t done = 1; done < length_; done *= 2, std::swap(from, to)) {
      const size_t run = matrix.size() / length_ * done;
      for (size_t start = 0; start < half; start += run) {
        const Complex root = roots_[start / run * done];
        for (size_t at = start; at < start + run; ++at) {
          to[start + at] = from[at] + from[half + at];
          to[start + run + at] = (from[at] - from[half + at]) * root;
        }
      }
    }
    if (from.data() != matrix.data()) std::ranges::copy(from, matrix.begin());
  }

 private:
  size_t length_;
  std::vector<Complex> roots_;
};

// A complex tensor. An absent imaginary part is 0.
struct Parts {
  Value real;
  Value imaginary;
};

Parts transform_matrix(ir::Graph& graph, size_t length, size_t columns, bool is_inverse) {
  if (length > max_lowered_length) {
    fail(ErrorKind::unsupported, "its length is {}, and weft writes none above {}", length, max_lowered_length);
  }
  const auto matrix = [&](double (*part)(const Complex&)) {
    const OperandDescriptor descriptor{float32, {static_cast<int64_t>(length), static_cast<int64_t>(columns)}};
    std::vector<float> elements(length * columns);
    for (size_t at = 0; at < elements.size(); ++at) {
      elements[at] = part(root_of_unity(at / columns * (at % columns) % length, length, is_inverse));
    }
    return literal(graph, Constant::copy_of(descriptor, std::as_bytes(std::span(elements))));
  };
  return {matrix([](const Complex& z) { return z.real(); }), matrix([](const Complex& z) { return z.imag(); })};
}

Parts multiply(Parts a, Parts b) {
  const auto times = [](Value x, Value y) { return ir::apply(ops::Matmul{}, {x, y}); };
  const Parts of_real{times(a.real, b.real), times(a.real, b.imaginary)};
  if (!a.imaginary) return of_real;
  return {of_real.real - times(a.imaginary, b.imaginary), of_real.imaginary + times(a.imaginary, b.real)};
}

// Its operands are the real part and, if there is one, the imaginary. A real input keeps half of the columns.
struct Fourier {
  static const ir::Definition definition;
  ir::TensorType result;
  bool is_inverse = false;

  struct Lists {
    ColumnTransform along_row;
    ColumnTransform along_columns;
    std::vector<Complex> row{};
    std::vector<Complex> plane{};
    std::vector<Complex> spare{};
  };

  std::vector<ir::TensorType> infer(ir::Operands) const { return {result, result}; }

  std::vector<Value> lower(ir::Operands parts) const {
    const auto matrix = [&](int axis) {
      return transform_matrix(parts[0].graph(), parts[0].size(axis).force(), result.shape[axis].force(), is_inverse);
    };
    const Parts rows = multiply({parts[0], parts.size() > 1 ? parts[1] : Value()}, matrix(2));
    const auto [real, imaginary] = multiply(matrix(1), rows);
    return {real, imaginary};
  }

  void run(ir::Invocation& invocation) const {
    const std::span<const TensorView> parts = invocation.operands();
    const std::vector<int64_t>& shape = parts[0].descriptor->shape;
    const size_t height = shape[1];
    const size_t width = shape[2];
    const size_t kept = result.shape[2].example();
    auto& lists = invocation.workspace().as<std::optional<Lists>>();
    if (!lists || lists->row.size() != width || lists->plane.size() != height * kept)
      lists = Lists{{width, is_inverse}, {height, is_inverse}};
    auto& [along_row, along_columns, row, plane, spare] = *lists;
    const std::span<const float> real = parts.front().elements<float>();
    const std::span<const float> imaginary = parts.size() > 1 ? parts[1].elements<float>() : std::span<const float>();
    const std::span<float> real_result = invocation.results()[0].elements<float>();
    const std::span<float> imaginary_result = invocation.results()[1].elements<float>();
    row.resize(width);
    plane.resize(height * kept);
    spare.resize(std::max(width, plane.size()));
    for (size_t read = 0, written = 0; read < real.size();) {
      for (size_t y = 0; y < height; ++y) {
        for (Complex& element : row) {
          element = {real[read], imaginary.empty() ? 0 : imaginary[read]};
          ++read;
        }
        along_row(row, spare);
        std::copy_n(row.begin(), kept, &plane[y * kept]);
      }
      along_columns(plane, spare);
      for (const Complex element : plane) {
        real_result[written] = static_cast<float>(element.real());
        imaginary_result[written++] = static_cast<float>(element.imag());
      }
    }
  }
};

constinit const ir::Definition Fourier::definition = ir::define_host_op<Fourier>("fft");

}  // namespace

std::vector<Value> lower_fourier(const Site& site) {
  const bool is_inverse = site.call.op == Op::FFT2D && site.call.as<kind::Fft2d>().inverse;
  return site[0].graph().add(Fourier{tensor_type(site.call.output()), is_inverse}, site.values).values();
}

}  // namespace weft::tosa
