#pragma once

#include <cstddef>

#include "backends/panels/matrix.h"

namespace puna {

/// Makes one of an expert's panels from that expert's panels of another height, which start at `source`. It writes
/// only the rows that those have.
void restack_panel(const PanelMatrix& from, const std::byte* source, const PanelFormat& to, size_t panel,
                   std::byte* target);

}  // namespace puna
