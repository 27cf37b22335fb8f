#include "data/split.h"

#include <set>

#include "support/checks.h"

namespace losskit::test {
namespace {

using data::Rows;

TEST(Splitter, PartsCoverTheRowsAndKeepEachClassInProportion) {
  Rows labels(200, 0);
  std::fill_n(labels.begin(), 52, 1);
  std::fill_n(labels.begin(), 12, 2);
  const data::Splitter splitter(200, labels, {});
  std::set<Rows> training_parts;
  for (int seed = 0; seed < 50; ++seed) {
    Random random(seed);
    const std::vector<Rows> parts = splitter.split(std::array{0.5, 0.25}, random);
    Rows all;
    for (std::size_t i = 0; i < 3; ++i) {
      const double share = i == 0 ? 0.5 : 0.25;
      EXPECT_EQ(parts[i].size(), 200 * share);
      for (const std::int64_t label : {0, 1, 2}) {
        const auto count =
            std::ranges::count_if(parts[i], [&](std::int64_t row) { return labels[row] == label; });
        EXPECT_NEAR(count, share * std::ranges::count(labels, label), 1);
      }
      all.insert(all.end(), parts[i].begin(), parts[i].end());
    }
    std::ranges::sort(all);
    EXPECT_EQ(all, data::all_rows(200));
    training_parts.insert(parts[0]);
  }
  EXPECT_EQ(training_parts.size(), 50);
}

TEST(Splitter, KeepsGroupsWholeAndLeavesNoPartEmpty) {
  for (int seed = 0; seed < 100; ++seed) {
    Random random(seed);
    Rows groups{-7, 1000, 5};
    Rows labels{0, 1, 0};
    for (int row = 0; row < 60; ++row) {
      groups.push_back(
          random.uniform() < 0.6 ? 5 : static_cast<std::int64_t>(random.bits() % (1 + seed)));
      labels.push_back(row % 2);
    }
    const std::vector<Rows> parts =
        data::Splitter(63, labels, groups).split(std::array{0.5, 0.25}, random);
    std::map<std::int64_t, std::size_t> part_of_group;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      EXPECT_FALSE(parts[i].empty());
      for (const std::int64_t row : parts[i]) {
        EXPECT_EQ(part_of_group.try_emplace(groups[row], i).first->second, i);
      }
    }
  }
}

}  // namespace
}  // namespace losskit::test
