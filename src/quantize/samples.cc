#include "quantize/samples.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace weft::quantize {
namespace {

bool fits_port(std::span<const int64_t> shape, const Port& port) {
  return std::ranges::equal(shape, *port.shape,
                            [](int64_t size, const Dimension& wanted) { return size == wanted.size.value_or(size); });
}

const Constant& checked_array(const Arrays& batch, const Port& port) {
  const auto found = batch.find(port.name);
  if (found == batch.end()) fail(ErrorKind::invalid_argument, "input {} ({}) is missing", quote(port.name), port);
  const Constant& array = found->second;
  if (array.descriptor().data_type != port.data_type) {
    fail(ErrorKind::invalid_argument, "input {} is {}, but the model expects {}", quote(port.name), array.descriptor(),
         port);
  }
  const int64_t count = is_float(port.data_type) ? array.descriptor().element_count() : 0;
  for (int64_t index = 0; index < count; ++index) {
    if (const double number = array.element(index).real(); !std::isfinite(number)) {
      fail(ErrorKind::invalid_argument, "input {} has {} at element {}", quote(port.name),
           std::isnan(number) ? "NaN" : "an infinity", index);
    }
  }
  return array;
}

std::vector<Constant> cut_into_samples(const Constant& array, const Port& port) {
  OperandDescriptor one = array.descriptor();
  int64_t count = 1;
  if (one.shape.size() > port.shape->size()) {
    count = one.shape[0];
    one.shape.erase(one.shape.begin());
  } else if (!one.shape.empty()) {
    const int64_t batch = port.shape->front().size.value_or(1);
    if (batch > 0 && one.shape[0] % batch == 0) count = std::exchange(one.shape[0], batch) / batch;
  }
  if (!fits_port(one.shape, port) || bit_width(port.data_type) < 8) {
    fail(ErrorKind::invalid_argument, "input {} is {}, but the model expects samples of {} along a first axis",
         quote(port.name), array.descriptor(), port);
  }
  if (array.bytes().empty() && count != 1) fail(ErrorKind::invalid_argument, "input {} is empty", quote(port.name));
  std::vector<Constant> parts;
  for (int64_t index = 0; index < count; ++index)
    parts.push_back(Constant::copy_of(one, array.bytes().subspan(index * one.byte_length(), one.byte_length())));
  return parts;
}

std::vector<Sample> samples_in(const Arrays& batch, const std::vector<Port>& inputs, bool prefers_whole) {
  std::vector<std::string> names;
  for (const Port& port : inputs) names.push_back(quote(port.name));
  for (const auto& [name, array] : batch) {
    if (std::ranges::count(inputs, name, &Port::name) == 0)
      fail(ErrorKind::invalid_argument, "{} is not among the inputs, which are {}", quote(name), join(names, ", "));
  }
  Sample whole;
  for (const Port& port : inputs) whole.push_back(checked_array(batch, port));
  const auto fits = [](const Constant& array, const Port& port) { return fits_port(array.descriptor().shape, port); };
  const bool has_data = std::ranges::any_of(whole, [](const Constant& array) { return !array.bytes().empty(); });
  if (prefers_whole && has_data && std::ranges::equal(whole, inputs, fits)) return {whole};

  std::vector<Sample> samples;
  for (size_t position = 0; position < inputs.size(); ++position) {
    const std::vector<Constant> parts = cut_into_samples(whole[position], inputs[position]);
    if (position == 0) samples.resize(parts.size());
    if (parts.size() != samples.size()) {
      fail(ErrorKind::invalid_argument, "inputs {} and {} have different numbers of samples: {} and {}", names[0],
           names[position], samples.size(), parts.size());
    }
    for (size_t index = 0; index < parts.size(); ++index) samples[index].push_back(parts[index]);
  }
  return samples;
}

}  // namespace

std::vector<Sample> samples_of(const Calibration& calibration, const std::vector<Port>& inputs) {
  std::vector<Sample> samples;
  for (size_t index = 0; index < calibration.batches.size(); ++index) {
    const auto where = [&] {
      return calibration.batches.size() == 1 ? calibration.name : format("{}, item {}", calibration.name, index);
    };
    const std::vector<Sample> more = with_context(
        where, [&] { return samples_in(calibration.batches[index], inputs, calibration.prefers_whole_batches); });
    samples.insert(samples.end(), more.begin(), more.end());
  }
  if (samples.empty()) fail(ErrorKind::invalid_argument, "{} has no samples", calibration.name);
  return samples;
}

}  // namespace weft::quantize
