// FFT2D and RFFT2D, as a routine that works in double.
#include <cmath>
#include <complex>
#include <numbers>

#include "formats/tosa/lowering/lowering.h"
#include "ir/routine.h"

namespace weft::tosa {
namespace {

using Complex = std::complex<double>;

// Stockham's radix-2 transform along the first axis of a matrix, so that its inner loop runs along whole rows.
class ColumnTransform {
 public:
  ColumnTransform(size_t length, bool is_inverse) : length_(length) {
    for (size_t step = 0; step < length / 2; ++step) {
      // A quarter turn must be exact, or what is 0 by symmetry would not be.
      const Complex root = 4 * step == length ? Complex(0, 1) : std::polar(1.0, 2 * std::numbers::pi * step / length);
      roots_.push_back(is_inverse ? root : std::conj(root));
    }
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

// Its operands are the real part and, if there is one, the imaginary. A real input keeps half of the columns.
struct Fourier {
  static const ir::Definition definition;
  ir::TensorType result;
  bool is_inverse = false;

  std::vector<ir::TensorType> infer(ir::Operands) const { return {result, result}; }

  void run(ir::Invocation& invocation) const {
    const std::span<const TensorView> parts = invocation.operands();
    const std::vector<int64_t>& shape = parts[0].descriptor->shape;
    const size_t height = shape[1];
    const size_t width = shape[2];
    const size_t kept = result.shape[2].example();
    const ColumnTransform along_row(width, is_inverse);
    const ColumnTransform along_columns(height, is_inverse);
    const std::span<const float> real = parts.front().elements<float>();
    const std::span<const float> imaginary = parts.size() > 1 ? parts[1].elements<float>() : std::span<const float>();
    const std::span<float> real_result = invocation.results()[0].elements<float>();
    const std::span<float> imaginary_result = invocation.results()[1].elements<float>();
    std::vector<Complex> row(width);
    std::vector<Complex> plane(height * kept);
    std::vector<Complex> spare(std::max(width, plane.size()));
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

constinit const ir::Definition Fourier::definition = ir::define_routine<Fourier>("fft");

}  // namespace

std::vector<Value> lower_fourier(const Site& site) {
  const bool is_inverse = site.call.op == Op::FFT2D && site.call.as<kind::Fft2d>().inverse;
  return site[0].graph().add(Fourier{tensor_type(site.call.output()), is_inverse}, site.values).values();
}

}  // namespace weft::tosa
