#pragma once

#include "cli/shared_options.h"
#include "runtime/loaded_model.h"

namespace puna::cli {

/// `model` gets the name of any draft model.
void add_draft_options(OptionTable& options, LoadOptions& load, ModelReference& model);

/// The options with the draft model's file, which is downloaded if need be.
LoadOptions with_draft_model(LoadOptions load, ModelReference draft, const ModelReference& served);

}  // namespace puna::cli
