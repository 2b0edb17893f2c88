#include "speech/silero.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/lanes.h"
#include "formats/ggml_file.h"

namespace puna::speech {
namespace {

constexpr size_t transform_samples = 256;
constexpr size_t bins = transform_samples / 2 + 1;
constexpr size_t taps = 3;
constexpr auto channels = std::to_array<size_t>({bins, 128, 64, 64, Silero::width});
constexpr auto strides = std::to_array<size_t>({1, 2, 2, 1});

float sigmoid(float value) { return 1 / (1 + std::exp(-value)); }

std::vector<float> read_values(const Checkpoint& file, const std::string& name, size_t count) {
  const auto found = file.tensors.find("_model." + name);
  if (found == file.tensors.end()) fail("tensor {} is missing", name);
  if (found->second.elements() != count)
    fail("tensor {} should have {} values, but has the shape {}", name, count, format_shape(found->second.shape));
  return found->second.to_floats();
}

}  // namespace

Silero::Layer::Layer(const Checkpoint& file, const std::string& weight_name, const std::string& bias_name,
                     size_t outputs, size_t inputs)
    : weights(read_values(file, weight_name, outputs * inputs)),
      biases(bias_name.empty() ? std::vector<float>(outputs) : read_values(file, bias_name, outputs)) {}

std::vector<float> Silero::Layer::apply(std::span<const float> input) const {
  std::vector<float> output = biases;
  for (size_t row = 0; row < output.size(); ++row)
    output[row] += dot(&weights[row * input.size()], input.data(), input.size());
  return output;
}

Silero::Silero(const std::filesystem::path& path) {
  const Checkpoint file = open_silero_file(path);
  try {
    spectrum_ = {file, "stft.forward_basis_buffer", "", 2 * bins, transform_samples};
    for (size_t index = 0; index < convolutions_.size(); ++index) {
      const std::string name = fmt::format("encoder.{}.reparam_conv.", index);
      convolutions_[index] = {file, name + "weight", name + "bias", channels[index + 1], channels[index] * taps};
    }
    from_input_ = {file, "decoder.rnn.weight_ih", "decoder.rnn.bias_ih", 4 * width, width};
    from_hidden_ = {file, "decoder.rnn.weight_hh", "decoder.rnn.bias_hh", 4 * width, width};
    verdict_ = {file, "decoder.decoder.2.weight", "decoder.decoder.2.bias", 1, width};
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

/// The frame follows the end of the last one, and its own end is mirrored.
Silero::Rows Silero::magnitudes(std::span<const float, frame_samples> frame, State& state) const {
  std::vector<float> samples(state.context.begin(), state.context.end());
  samples.insert(samples.end(), frame.begin(), frame.end());
  samples.insert(samples.end(), frame.rbegin() + 1, frame.rbegin() + 1 + context_samples);
  std::ranges::copy(frame.last(context_samples), state.context.begin());
  Rows rows;
  for (size_t first = 0; first + transform_samples <= samples.size(); first += transform_samples / 2) {
    std::vector<float>& row = rows.emplace_back(spectrum_.apply({&samples[first], transform_samples}));
    for (size_t bin = 0; bin < bins; ++bin)
      row[bin] = std::sqrt(row[bin] * row[bin] + row[bins + bin] * row[bins + bin]);
    row.resize(bins);
  }
  return rows;
}

Silero::Rows Silero::convolve(const Layer& layer, const Rows& rows, size_t stride) {
  Rows results;
  for (size_t centre = 0; centre < rows.size(); centre += stride) {
    std::vector<float> input(rows[0].size() * taps);
    for (size_t tap = centre == 0 ? 1 : 0; tap < taps && centre + tap <= rows.size(); ++tap) {
      for (size_t channel = 0; channel < rows[0].size(); ++channel)
        input[channel * taps + tap] = rows[centre + tap - 1][channel];
    }
    for (float& value : results.emplace_back(layer.apply(input))) value = std::max(value, 0.0F);
  }
  return results;
}

float Silero::probability(std::span<const float, frame_samples> frame, State& state) const {
  Rows rows = magnitudes(frame, state);
  for (size_t index = 0; index < convolutions_.size(); ++index)
    rows = convolve(convolutions_[index], rows, strides[index]);
  // A long short-term memory, whose gates are for the input, for forgetting, the new value, and for the output.
  const std::vector<float> fresh = from_input_.apply(rows[0]);
  const std::vector<float> carried = from_hidden_.apply(state.hidden);
  std::array<float, width> rectified{};
  for (size_t cell = 0; cell < width; ++cell) {
    const auto gate = [&](size_t which) { return fresh[which * width + cell] + carried[which * width + cell]; };
    state.cells[cell] = sigmoid(gate(1)) * state.cells[cell] + sigmoid(gate(0)) * std::tanh(gate(2));
    state.hidden[cell] = sigmoid(gate(3)) * std::tanh(state.cells[cell]);
    rectified[cell] = std::max(state.hidden[cell], 0.0F);
  }
  return sigmoid(verdict_.apply(rectified)[0]);
}

}  // namespace puna::speech
