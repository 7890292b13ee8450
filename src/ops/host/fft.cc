#include "ops/host/fft.h"

#include <algorithm>
#include <bit>
#include <complex>
#include <memory>
#include <numbers>
#include <optional>

#include "base/interruption.h"
#include "ir/host_op.h"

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

struct Fourier {
  static const ir::Definition definition;
  bool inverse;

  struct Lists {
    std::optional<Transform> transform;  // For the signal's length.
    Signal signal;
  };

  static std::vector<ir::TensorType> infer(ir::Operands operands) { return {operands[0].tensor_type()}; }

  void run(ir::Invocation& call) const {
    call.results()[0].descriptor().data_type == float32 ? run_as<float>(call) : run_as<double>(call);
  }

  // The inverse is the conjugate of the conjugate's transform.
  template <class T>
  void run_as(ir::Invocation& call) const {
    const std::span<const std::complex<T>> in = call.operands()[0].elements<std::complex<T>>();
    const std::span<std::complex<T>> out = call.results()[0].elements<std::complex<T>>();
    if (in.empty()) return;
    const size_t length = call.operands()[0].descriptor->shape.end()[-2];
    auto& [transform, signal] = call.workspace().as<Lists>();
    if (signal.size() != length) {
      transform.emplace(length);
      signal.resize(length);
    }
    for (size_t first = 0; first < in.size(); first += length) {
      Interruptible::poll();
      std::ranges::transform(in.subspan(first, length), signal.begin(),
                             [&](Complex x) { return inverse ? conj(x) : x; });
      (*transform)(signal);
      std::ranges::transform(signal, &out[first], [&](Complex x) {
        return std::complex<T>(inverse ? conj(x) / static_cast<double>(length) : x);
      });
    }
  }
};
constinit const ir::Definition Fourier::definition = ir::define_host_op<Fourier>("DFT");

}  // namespace

ir::Value fourier_transform(ir::Value signals, bool inverse) { return ir::apply(Fourier{inverse}, {signals}); }

}  // namespace weft::ops::host
