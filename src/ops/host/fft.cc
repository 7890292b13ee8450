#include "ops/host/fft.h"

#include <algorithm>
#include <array>
#include <bit>
#include <complex>
#include <memory>
#include <numbers>
#include <optional>

#include "base/budget.h"
#include "base/error.h"
#include "ops/lowering.h"
#include "ops/matrix.h"

namespace weft::ops::host {
namespace {

using Complex = std::complex<double>;
using Signal = std::vector<Complex>;

// A pass costs its radix for each element. Beyond this, three transforms of a power of two cost less.
constexpr size_t max_radix = 64;

// Without the care for infinities that std::complex takes at every step.
Complex times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

// e^(-2 pi i step / steps), exact on the axes.
Complex root_of_unity(size_t step, size_t steps) {
  constexpr std::array quarters{Complex(1, 0), Complex(0, -1), Complex(-1, 0), Complex(0, 1)};
  const double rest = static_cast<double>(4 * step % steps) / static_cast<double>(steps);
  return times(quarters[4 * step / steps], std::polar(1.0, -rest * std::numbers::pi / 2));
}

// The forward transform of one length above 0.
class Transform {
 public:
  explicit Transform(size_t length) {
    size_t rest = length;
    for (size_t radix = 2; radix <= max_radix; ++radix) {
      for (; rest % radix == 0; rest /= radix) radices_.push_back(radix);
    }
    if (rest == 1) {
      for (size_t step = 0; step < length; ++step) roots_.push_back(root_of_unity(step, length));
      spare_.resize(length);
      return;
    }
    kernel_.resize(std::bit_ceil(2 * length - 1));
    for (size_t step = 0, square = 0; step < length; square = (square + 2 * step + 1) % (2 * length), ++step) {
      roots_.push_back(root_of_unity(square, 2 * length));
      kernel_[step] = kernel_[(kernel_.size() - step) % kernel_.size()] =
          conj(roots_.back()) / static_cast<double>(kernel_.size());
    }
    padded_ = std::make_unique<Transform>(kernel_.size());
    (*padded_)(kernel_);
  }

  size_t length() const { return roots_.size(); }
  void operator()(Signal& signal) { padded_ ? convolve(signal) : decimate(signal); }

 private:
  // Stockham's passes, which need no reordering. Each splits every sequence into `radix` shorter, interleaved ones.
  void decimate(Signal& signal) {
    size_t stride = 1;
    for (const size_t radix : radices_) {
      radix == 2 ? halve(signal, stride) : split(signal, stride, radix);
      signal.swap(spare_);
      stride *= radix;
    }
  }

  void halve(const Signal& signal, size_t stride) {
    const size_t gap = signal.size() / 2;
    for (size_t start = 0; start < gap; start += stride) {
      const double cosine = roots_[start].real();
      const double sine = roots_[start].imag();
      // By parts, since g++ passes whole complex numbers through memory.
      for (size_t at = start; at < start + stride; ++at) {
        const Complex& a = signal[at];
        const Complex& b = signal[at + gap];
        const double real = a.real() - b.real();
        const double imaginary = a.imag() - b.imag();
        spare_[start + at] = {a.real() + b.real(), a.imag() + b.imag()};
        spare_[start + at + stride] = {real * cosine - imaginary * sine, real * sine + imaginary * cosine};
      }
    }
  }

  void split(const Signal& signal, size_t stride, size_t radix) {
    const size_t gap = signal.size() / radix;
    for (size_t start = 0; start < gap; start += stride) {
      for (size_t part = 0; part < radix; ++part) {
        for (size_t lane = 0; lane < stride; ++lane) {
          Complex sum = signal[start + lane];
          for (size_t term = 1, turn = part; term < radix; ++term, turn += turn + part < radix ? part : part - radix) {
            sum += times(signal[start + lane + term * gap], roots_[turn * gap]);
          }
          spare_[start * radix + part * stride + lane] = times(sum, roots_[start * part]);
        }
      }
    }
  }

  // Bluestein's identity, 2jk = j^2 + k^2 - (k - j)^2, makes the transform a convolution, which may be padded.
  void convolve(Signal& signal) {
    spare_.assign(kernel_.size(), 0);
    std::ranges::transform(signal, roots_, spare_.begin(), times);
    (*padded_)(spare_);
    std::ranges::transform(spare_, kernel_, spare_.begin(), [](Complex a, Complex b) { return conj(times(a, b)); });
    (*padded_)(spare_);
    std::ranges::transform(spare_, roots_, signal.begin(), [](Complex a, Complex b) { return times(conj(a), b); });
  }

  std::vector<size_t> radices_;
  Signal roots_;  // For a convolution, of the squares.
  Signal spare_;
  Signal kernel_;
  std::unique_ptr<Transform> padded_;
};

struct FftMemory {
  std::optional<Transform> along_row;
  std::optional<Transform> along_column;
  Signal row;
  std::array<Signal, 8> strip;  // Neighbouring columns, gathered together because they share cache lines.
  BudgetedVector<Complex> plane;
};

// The inverse is the conjugate of the conjugate's transform.
template <class T>
void run_fft(const Fft& fft, ir::Invocation& call) {
  const std::span<const T> in = call.operands()[0].elements<T>();
  if (in.empty()) return;
  const std::span<const T> window =
      call.operands().size() > 1 ? call.operands()[1].elements<T>() : std::span<const T>();
  const auto sizes = call.operands()[0].descriptor->shape.rbegin();
  const size_t parts = sizes[0];
  const size_t height = fft.axes == 2 ? sizes[2] : 1;
  const size_t bins = call.results()[0].descriptor().shape.rbegin()[1];
  const double divisor = fft.normalized ? static_cast<double>(height * sizes[1]) : 1;
  auto& [along_row, along_column, row, strip, plane] = call.workspace().as<FftMemory>();
  if (!along_row || along_row->length() != static_cast<size_t>(sizes[1])) along_row.emplace(sizes[1]);
  if (!along_column || along_column->length() != height) along_column.emplace(height);
  row.resize(sizes[1]);
  plane.resize(height * bins);
  std::complex<T>* out = call.results()[0].elements<std::complex<T>>().data();
  for (size_t read = 0; read < in.size();) {
    for (size_t y = 0; y < height; ++y) {
      Interruptible::poll();
      for (Complex& element : row) {
        const double imaginary = parts == 2 ? in[read + 1] : 0;
        element = {in[read], fft.inverse ? -imaginary : imaginary};
        read += parts;
      }
      for (size_t x = 0; x < window.size(); ++x) row[x] *= static_cast<double>(window[x]);
      (*along_row)(row);
      std::copy_n(row.begin(), bins, &plane[y * bins]);
    }
    for (size_t first = 0; height > 1 && first < bins; first += strip.size()) {
      const size_t width = std::min(strip.size(), bins - first);
      for (size_t x = 0; x < width; ++x) strip[x].resize(height);
      for (size_t y = 0; y < height; ++y) {
        for (size_t x = 0; x < width; ++x) strip[x][y] = plane[y * bins + first + x];
      }
      for (size_t x = 0; x < width; ++x) (*along_column)(strip[x]);
      for (size_t y = 0; y < height; ++y) {
        for (size_t x = 0; x < width; ++x) plane[y * bins + first + x] = strip[x][y];
      }
    }
    for (const Complex bin : plane) *out++ = std::complex<T>((fft.inverse ? conj(bin) : bin) / divisor);
  }
}

// A complex tensor. An absent imaginary part is 0.
struct Parts {
  Value real;
  Value imaginary;
};

// Element [j, k] is e^(-2 pi i j k / length), conjugated and scaled as `fft` says. It has the type of `like`.
Parts fft_matrix(const Fft& fft, Value like, int64_t length, int64_t bins) {
  constexpr int64_t max_length = 8192;  // That of TOSA's level 8K. Its two matrices take 512 MiB.
  if (length > max_length)
    fail(ErrorKind::unsupported, "its length is {}, and weft writes none above {}", length, max_length);
  const OperandDescriptor descriptor{like.type(), {length, bins}};
  Memory real(descriptor.byte_length());
  Memory imaginary(descriptor.byte_length());
  for (int64_t at = 0; at < length * bins; ++at) {
    const Complex root = root_of_unity(at / bins * (at % bins) % length, length) / (fft.normalized ? length : 1.0);
    Scalar::from_real(like.type(), root.real()).store(real.data(), at);
    Scalar::from_real(like.type(), fft.inverse ? -root.imag() : root.imag()).store(imaginary.data(), at);
  }
  return {literal(like.graph(), {descriptor, std::move(real)}),
          literal(like.graph(), {descriptor, std::move(imaginary)})};
}

Parts complex_matmul(Parts a, Parts b) {
  const auto matmul = [](Value x, Value y) { return ir::apply(Matmul{}, {x, y}); };
  const Parts of_real{matmul(a.real, b.real), matmul(a.real, b.imaginary)};
  if (!a.imaginary) return of_real;
  return {of_real.real - matmul(a.imaginary, b.imaginary), of_real.imaginary + matmul(a.imaginary, b.real)};
}

}  // namespace

std::vector<ir::TensorType> Fft::infer(ir::Operands operands) const {
  const Value x = operands[0];
  const Dim length = x.size(x.rank() - 2);
  return {{x.type(), splice(x.shape(), x.rank() - 2, 2, {one_sided ? length / 2 + 1 : length, 2})}};
}

void Fft::run(ir::Invocation& call) const {
  call.results()[0].descriptor().data_type == float32 ? run_fft<float>(*this, call) : run_fft<double>(*this, call);
}

std::vector<Value> Fft::lower(ir::Operands operands) const {
  const Shape shape = infer(operands)[0].shape;
  Value x = operands[0].rank() > 2 ? operands[0] : reshape(operands[0], splice(operands[0].shape(), 0, 0, {1}));
  const int last = x.rank() - 1;
  if (operands.size() > 1) x = x * broadcast(operands[1], x.shape(), {last - 1});
  Parts y = complex_matmul({take(x, last, 0), same(x.size(last), 1) ? Value() : take(x, last, 1)},
                           fft_matrix(*this, x, x.size(last - 1).force(), shape.rbegin()[1].force()));
  if (axes == 2) y = complex_matmul(fft_matrix(*this, x, x.size(last - 2).force(), x.size(last - 2).force()), y);
  const int parts = static_cast<int>(shape.size()) - 1;
  const Shape of_part = splice(shape, parts, 1, {1});
  return {ir::concat({reshape(y.real, of_part), reshape(y.imaginary, of_part)}, parts)};
}

constinit const ir::Definition Fft::definition = ir::define_host_op<Fft>("DFT");

}  // namespace weft::ops::host
