#include "cluster/orders.h"

#include <cstring>

namespace puna::cluster {

void append(Bytes& orders, Order order, std::span<const std::byte> bytes) {
  order.bytes = bytes.size();
  const std::span<const std::byte> head = std::as_bytes(std::span(&order, 1));
  for (const std::span<const std::byte> part : {head, bytes}) orders.insert(orders.end(), part.begin(), part.end());
}

bool obey(std::span<const std::byte> orders, Runner& runner, Bytes& block) {
  block.clear();
  for (Order order; !orders.empty(); orders = orders.subspan(sizeof(order) + order.bytes)) {
    std::memcpy(&order, orders.data(), sizeof(order));
    const std::span<const std::byte> bytes = orders.subspan(sizeof(order), order.bytes);
    switch (order.kind) {
      case Order::Kind::write:
        runner.write(order.input, bytes, order.first_row);
        break;
      case Order::Kind::run:
        runner.run(order.rows, order.stage);
        break;
      case Order::Kind::copy_block:
        runner.copy_block(order.group, order.block, order.copy);
        break;
      case Order::Kind::write_block:
        runner.write_block(order.group, order.block, bytes);
        break;
      case Order::Kind::read_block:
        block.resize(runner.block_bytes(order.group));
        runner.read_block(order.group, order.block, block);
        break;
      case Order::Kind::end:
        return false;
    }
  }
  return true;
}

}  // namespace puna::cluster
