#pragma once

#include <array>
#include <filesystem>
#include <span>
#include <vector>

#include "formats/checkpoint.h"

namespace puna::speech {

/// Silero's detector of speech, versions 5 and 6. It is too small for a device to be of use.
class Silero {
 public:
  static constexpr size_t frame_samples = 512;
  static constexpr size_t context_samples = 64;
  static constexpr size_t width = 128;

  /// What it carries from one frame of a recording to the next.
  struct State {
    std::array<float, context_samples> context{};
    std::array<float, width> hidden{};
    std::array<float, width> cells{};
  };

  /// One of whisper.cpp's VAD files.
  explicit Silero(const std::filesystem::path& path);

  float probability(std::span<const float, frame_samples> frame, State& state) const;

 private:
  struct Layer {
    Layer() = default;
    Layer(const Checkpoint& file, const std::string& weight_name, const std::string& bias_name, size_t outputs,
          size_t inputs);
    std::vector<float> apply(std::span<const float> input) const;

    std::vector<float> weights;
    std::vector<float> biases;
  };
  using Rows = std::vector<std::vector<float>>;

  Rows magnitudes(std::span<const float, frame_samples> frame, State& state) const;
  static Rows convolve(const Layer& layer, const Rows& rows, size_t stride);

  Layer spectrum_;
  std::array<Layer, 4> convolutions_;
  Layer from_input_;
  Layer from_hidden_;
  Layer verdict_;
};

}  // namespace puna::speech
