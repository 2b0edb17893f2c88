#pragma once

#include "options/option_table.h"
#include "tools/calibrate.h"

// The options of the verbs that have a model read a long text.
namespace puna::cli {

struct TextOptions {
  std::string file;
  ChunkOptions chunks;
  LoadOptions load;
  ProbeOptions probes;
  bool lists_devices = false;
};

/// --chunks, and those of the context and the hardware. It starts several sections.
void add_text_options(OptionTable& options, TextOptions& text);
/// Those that tune the measuring of importance and sensitivity.
void add_calibration_options(OptionTable& options, TextOptions& text);

/// Adds what the text shows to `importance`.
void calibrate(const Checkpoint& checkpoint, const TextOptions& text, bool wants_sensitivities, Importance& importance);

}  // namespace puna::cli
