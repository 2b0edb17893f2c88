#pragma once

#include "options/option_table.h"
#include "runtime/hardware.h"

namespace puna::cli {

/// Which GPU a model uses, and for what. It starts a section. `lists_devices` gets --list-devices.
void add_gpu_options(OptionTable& options, HardwareOptions& hardware, bool& lists_devices);

// llama-bench spells some of these otherwise.
void add_tensor_overrides(OffloadOptions& offload, std::string_view list, char separator);
void set_devices(HardwareOptions& hardware, std::string_view list, char separator);
/// A setter that also notes its flag, for the notice that there is no GPU.
Setter for_gpu(const OptionTable& options, HardwareOptions& hardware, std::string_view flag, Setter set);
/// -mg, -fitt, --device-ram and the expert cache's flags.
void add_card_options(OptionTable& options, HardwareOptions& hardware, bool with_variables);
/// The value of -ngl; nothing for what fits.
std::optional<size_t> parse_layers(std::string_view text);

}  // namespace puna::cli
