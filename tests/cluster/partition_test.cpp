#include "cluster/partition.h"

#include <gtest/gtest.h>

namespace puna::cluster {
namespace {

using List = std::vector<size_t>;

TEST(Columns, MergeAndMapToHeadsAndBack) {
  const Columns some = Columns(6, 9) | Columns(1, 2) | Columns(2, 3);
  EXPECT_EQ(some.runs().size(), 2);
  EXPECT_EQ(some.list(), (List{1, 2, 6, 7, 8}));
  EXPECT_EQ(some.heads(3).list(), (List{0, 2}));
  EXPECT_EQ(Columns(1, 2).times(3).list(), (List{3, 4, 5}));
  EXPECT_EQ(some.within(2, 5).list(), (List{0, 4}));
  EXPECT_EQ(Columns(0, 1).repeated(4, 3).shifted(1).list(), (List{1, 5, 9}));
  EXPECT_EQ(Columns(7, 9).places_in(some).list(), (List{3, 4}));
}

TEST(Partition, IsUnevenWhereTheBlocksDoNotDivide) {
  const Partition parts = partition(7 * 256, {}, 256, std::vector{1.0, 1.0, 1.0});
  ASSERT_EQ(parts.size(), 3);
  Columns all;
  for (const Columns& part : parts) {
    EXPECT_TRUE(part.size() == 2 * 256 || part.size() == 3 * 256);
    EXPECT_EQ(part.runs().front().first, all.size());
    all = all | part;
  }
  EXPECT_EQ(all, Columns(0, 7 * 256));
}

TEST(Partition, KeepsTheHeadsOfAKeyTogetherUnlessTheKeysAreTooFew) {
  const Grain grain{.unit = 64, .group = 256};
  for (const Columns& part : partition(768, grain, 32, std::vector{1.0, 1.0})) EXPECT_EQ(part.size() % 256, 0);
  EXPECT_EQ(partition(256, grain, 32, std::vector{1.0, 1.0}), (Partition{Columns(0, 128), Columns(128, 256)}));
  EXPECT_TRUE(partition(256, grain, 32, std::vector(5, 1.0)).empty());
}

TEST(Partition, GivesEveryMemberAPieceHoweverSmallItsProportion) {
  EXPECT_EQ(in_pieces(40, 10, std::vector{1e-6, 1.0, 1e-6}),
            (Partition{Columns(0, 10), Columns(10, 30), Columns(30, 40)}));
}

}  // namespace
}  // namespace puna::cluster
