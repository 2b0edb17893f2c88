#include "media/mel_spectrum.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "base/lanes.h"
#include "media/audio_reader.h"

namespace puna {
namespace {

constexpr size_t frame_samples = 400;
constexpr size_t bins = frame_samples / 2 + 1;
constexpr float least_power = 1e-10F;

/// Each lane belongs to another frame.
struct Complex {
  Floats real;
  Floats imaginary;
};

class Fourier {
 public:
  Fourier() {
    for (size_t index = 0; index < frame_samples; ++index) {
      const double angle = -2 * std::numbers::pi * static_cast<double>(index) / frame_samples;
      cosines_[index] = static_cast<float>(std::cos(angle));
      sines_[index] = static_cast<float>(std::sin(angle));
    }
  }

  float hann(size_t index) const { return (1 - cosines_[index]) / 2; }

  /// Of every `frame_samples / size`th value of the input.
  template <size_t size = frame_samples>
  void transform(const Floats* input, Complex* output) const {
    if constexpr (size == 1) {
      *output = {*input, Floats{}};
    } else {
      constexpr size_t radix = size % 2 == 0 ? 2 : 5;
      constexpr size_t part = size / radix;
      constexpr size_t stride = frame_samples / size;
      for (size_t branch = 0; branch < radix; ++branch)
        transform<part>(input + branch * stride, output + branch * part);
      for (size_t bin = 0; bin < part; ++bin) {
        std::array<Complex, radix> parts;
        for (size_t branch = 0; branch < radix; ++branch) parts[branch] = output[branch * part + bin];
        for (size_t place = bin; place < size; place += part) {
          Complex sum = parts[0];
          for (size_t branch = 1; branch < radix; ++branch) {
            const size_t turn = branch * place % size * stride;
            sum.real += parts[branch].real * cosines_[turn] - parts[branch].imaginary * sines_[turn];
            sum.imaginary += parts[branch].real * sines_[turn] + parts[branch].imaginary * cosines_[turn];
          }
          output[place] = sum;
        }
      }
    }
  }

 private:
  std::array<float, frame_samples> cosines_{};
  std::array<float, frame_samples> sines_{};
};

struct Filter {
  size_t first = 0;  // bin
  std::vector<float> weights;
};

/// Triangles of equal area, on a scale that is linear up to 1 kHz and logarithmic above.
std::vector<Filter> make_filters(size_t bands) {
  constexpr double knee_hertz = 1000;
  constexpr double knee_mels = 15;
  const double log_step = std::log(6.4) / 27;
  const double top = knee_mels + std::log(speech_rate / 2.0 / knee_hertz) / log_step;
  const auto edge = [&](size_t index) {
    const double mels = top * static_cast<double>(index) / static_cast<double>(bands + 1);
    return knee_hertz * (mels < knee_mels ? mels / knee_mels : std::exp((mels - knee_mels) * log_step));
  };
  std::vector<Filter> filters(bands);
  for (size_t band = 0; band < bands; ++band) {
    const double low = edge(band);
    const double middle = edge(band + 1);
    const double high = edge(band + 2);
    for (size_t bin = 0; bin < bins; ++bin) {
      const double hertz = static_cast<double>(bin * speech_rate) / frame_samples;
      const double height = std::min((hertz - low) / (middle - low), (high - hertz) / (high - middle));
      if (height <= 0) continue;
      if (filters[band].weights.empty()) filters[band].first = bin;
      filters[band].weights.push_back(static_cast<float>(height * 2 / (high - low)));
    }
  }
  return filters;
}

/// A frame is centred on its first sample, so the ends are mirrored.
std::vector<float> with_margins(std::span<const float> samples, size_t length) {
  constexpr size_t margin = frame_samples / 2;
  std::vector<float> padded(length + frame_samples + lanes * frame_step);
  std::ranges::copy(samples.first(std::min(samples.size(), length)), &padded[margin]);
  for (size_t index = 1; index <= margin; ++index) {
    padded[margin - index] = padded[margin + index];
    padded[margin + length - 1 + index] = padded[margin + length - 1 - index];
  }
  return padded;
}

}  // namespace

std::vector<float> mel_spectrum(std::span<const float> samples, size_t frames, size_t bands) {
  const Fourier fourier;
  const std::vector<Filter> filters = make_filters(bands);
  const std::vector<float> padded = with_margins(samples, frames * frame_step);
  std::vector<float> spectrum(frames * bands, std::log10(least_power));
  const size_t sounding = std::min(frames, (samples.size() + frame_samples) / frame_step);
  std::array<Floats, frame_samples> values{};
  std::array<Complex, frame_samples> waves{};
  for (size_t first = 0; first < sounding; first += lanes) {
    for (size_t index = 0; index < frame_samples; ++index) {
      const float* sample = &padded[first * frame_step + index];
      values[index] =
          Floats{sample[0], sample[frame_step], sample[2 * frame_step], sample[3 * frame_step]} * fourier.hann(index);
    }
    fourier.transform(values.data(), waves.data());
    for (size_t bin = 0; bin < bins; ++bin)
      values[bin] = waves[bin].real * waves[bin].real + waves[bin].imaginary * waves[bin].imaginary;
    for (size_t band = 0; band < bands; ++band) {
      Floats power{};
      for (size_t bin = filters[band].first; const float weight : filters[band].weights)
        power += values[bin++] * weight;
      for (size_t lane = 0; lane < std::min(lanes, frames - first); ++lane)
        spectrum[(first + lane) * bands + band] = std::log10(std::max(float{power[lane]}, least_power));
    }
  }
  const float floor = std::ranges::max(spectrum) - 8;
  for (float& value : spectrum) value = (std::max(value, floor) + 4) / 4;
  return spectrum;
}

}  // namespace puna
