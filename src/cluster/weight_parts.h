#pragma once

#include <map>
#include <tuple>

#include "cluster/columns.h"
#include "program/ops.h"

namespace puna::cluster {

/// Parts of weights, which are read only when a device loads them. The same part of the same weight is one pointer, so
/// what was tied stays tied. A null weight stays null.
class WeightParts {
 public:
  /// Entries of the outermost dimension: rows of a matrix, or matrices of a stack.
  Weight rows(const Weight& weight, const Columns& rows);
  /// Of a matrix. They are whole blocks of its type.
  Weight columns(const Weight& weight, const Columns& columns);
  /// Of a small weight of any shape, as a vector.
  Weight elements(const Weight& weight, const Columns& elements);

 private:
  using Cut = Tensor (*)(const Tensor& weight, const Columns& part);

  Weight find(const Weight& weight, const Columns& part, size_t whole, Cut cut);

  std::map<std::tuple<Weight, Columns, uintptr_t>, Weight> parts_;
};

}  // namespace puna::cluster
