#pragma once

#include <span>
#include <vector>

namespace puna {

/// Samples from one frame of a spectrum to the next.
inline constexpr size_t frame_step = 160;

/// Whisper's input, as [frames, bands]: the logarithm of the power in each band of Slaney's mel scale, held within
/// 80 dB of the loudest and scaled to about -1 to 1. Silence follows samples that do not fill the frames.
std::vector<float> mel_spectrum(std::span<const float> samples, size_t frames, size_t bands);

}  // namespace puna
