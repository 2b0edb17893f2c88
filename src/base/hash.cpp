#include "base/hash.h"

#include <xxhash.h>

#include <new>

namespace puna {

Hash::Hash() : state_(XXH3_createState(), [](XXH3_state_t* state) { XXH3_freeState(state); }) {
  if (!state_) throw std::bad_alloc();
  XXH3_64bits_reset(state_.get());
}

void Hash::add(std::span<const std::byte> bytes) { XXH3_64bits_update(state_.get(), bytes.data(), bytes.size()); }

uint64_t Hash::value() const { return XXH3_64bits_digest(state_.get()); }

}  // namespace puna
