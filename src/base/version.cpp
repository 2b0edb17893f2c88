#include "base/version.h"

namespace puna {

const char* version() { return PUNA_VERSION; }

}  // namespace puna
