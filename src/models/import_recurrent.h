#pragma once

#include "models/import.h"

namespace puna {

/// The keys under which a folder has the sizes of Mamba-2's mixer.
struct MambaKeys {
  std::string_view heads;
  std::string_view state_size;
  std::string_view groups;
  std::string_view taps;
};

/// `mixer` is such as "layers.#.mixer".
void import_mamba2(Import& folder, std::string_view mixer, const MambaKeys& keys, size_t width);

/// The convolution, steps, decay, norm and last projection, which Mamba-2 and the delta net name alike.
void import_recurrence(Import& folder, std::string_view mixer);

/// Drops the middle dimension of the renamed convolutions.
void flatten_convolutions(Import& folder, std::string_view ending);

/// llama.cpp knows a block without attention by its having no key heads. `sign` is a tensor that only the others have,
/// so this comes before import_decoder, and its result goes to `set_key_heads` after it.
std::vector<bool> blocks_with(const Import& folder, std::string_view sign, size_t blocks);
void set_key_heads(Import& folder, const std::vector<bool>& attends);

}  // namespace puna
