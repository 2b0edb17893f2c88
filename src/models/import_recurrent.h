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

/// From the logarithms that a folder has.
void import_decays(Import& folder);

/// All but the mixers of a model that has no other layer.
void import_pure_mamba(Import& folder, size_t heads);

/// Drops the middle dimension of the renamed convolutions.
void flatten_convolutions(Import& folder, std::string_view ending);

/// llama.cpp knows a block without attention by its having no key heads. Follows import_decoder.
void set_key_heads(Import& folder, const std::vector<bool>& attends);

}  // namespace puna
