#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "select/records.h"

namespace losskit::test {
namespace {

TEST(Statistics, PValuesMatchTheTableOfStudentsT) {
  // The printed two-sided critical values at 5%.
  for (const auto& [freedom, t] :
       {std::pair(1, 12.706), {2, 4.303}, {3, 3.182}, {4, 2.776}, {9, 2.262}, {100, 1.984}}) {
    EXPECT_NEAR(select::two_sided_p_value(-t, freedom), 0.05, 1e-4) << freedom;
    EXPECT_EQ(select::two_sided_p_value(0, freedom), 1);
    EXPECT_NEAR(select::two_sided_p_value(HUGE_VAL, freedom), 0, 1e-15);
  }
}

TEST(Statistics, OverlapWidensTheVariance) {
  // The deviation is 1, so t is the mean over √(1/3 + 2/3).
  EXPECT_NEAR(select::corrected_p_value(std::array{3.303, 4.303, 5.303}, 2.0 / 3), 0.05, 1e-4);
  EXPECT_EQ(select::corrected_p_value(std::array{0.0, 0.0}, 1), 1);
  EXPECT_EQ(select::corrected_p_value(std::array{0.5}, 1), 1);
}

}  // namespace
}  // namespace losskit::test
