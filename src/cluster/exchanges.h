#pragma once

#include <span>
#include <vector>

#include "backends/gpu_link.h"
#include "cluster/link.h"
#include "program/peers.h"

namespace puna::cluster {

/// Carries out one member's Exchange ops. A sum through the host adds the members' terms in their order, so it has the
/// same bits on all of them and in a step of any size.
class Exchanges final : public Peers {
 public:
  /// With a direct link, values that are on the GPUs stay off the host where they can.
  explicit Exchanges(Link& link, GpuLink* direct = nullptr);

  void exchange(const Exchange& op, const RowCounts& rows, const Places& places) override;

 private:
  void hand_over(const Exchange& op, const RowCounts& rows, const Places& places, GpuLink* direct);
  std::span<const float> sum(std::span<const float> own);
  std::span<const float> gather(const Exchange& op, std::span<const float> own, size_t rows);

  Link& link_;
  GpuLink* direct_;
  // Kept so that a step allocates nothing.
  std::vector<std::span<const std::byte>> outgoing_;
  std::vector<std::span<std::byte>> incoming_;
  std::vector<std::vector<float>> received_;  // by member
  std::vector<float> result_;
  Bytes message_;
};

}  // namespace puna::cluster
