#include "formula/spec.h"

#include "model/random.h"
#include "support/checks.h"

namespace losskit::test {
namespace {

using formula::parse_spec;

TEST(Spec, FillsInDefaultsAndTakesAnyOrder) {
  EXPECT_EQ(parse_spec("cauchy").values[0], 2.3849);
  EXPECT_EQ(parse_spec("exp:tau=-1e-1").values[0], -0.1);
  EXPECT_EQ(parse_spec(" moller : shifted=true, beta = +2 ,alpha=.5").values,
            (formula::Values{0.5, 2, 1, 0}));
  EXPECT_EQ(parse_spec("ce").loss->name, "ce");
}

TEST(Spec, NamesWhatIsWrong) {
  const auto parsing = [](const char* text) { return [text] { parse_spec(text); }; };
  EXPECT_TRUE(fails_naming({"'cauchi'", "cauchy", "ce"}, parsing("cauchi")));
  EXPECT_TRUE(fails_naming({"''", "mse"}, parsing("")));
  EXPECT_TRUE(fails_naming({"tau is required"}, parsing("exp")));
  EXPECT_TRUE(fails_naming({"'t'", "takes tau"}, parsing("exp:t=2")));
  EXPECT_TRUE(fails_naming({"'2x'", "number"}, parsing("exp:tau=2x")));
  EXPECT_TRUE(fails_naming({"number"}, parsing("exp:tau")));
  EXPECT_TRUE(fails_naming({"twice"}, parsing("exp:tau=2,tau=3")));
  EXPECT_TRUE(fails_naming({"tau=0", "non-zero"}, parsing("exp:tau=0")));
  EXPECT_TRUE(fails_naming({"takes none"}, parsing("mse:c=1")));
  EXPECT_TRUE(fails_naming({"takes none"}, parsing("ce:c=1")));
}

TEST(Spec, MangledTextIsRefusedOrReadsBackTheSame) {
  const std::array<std::string, 4> seeds{"exp:tau=-2e-3,output=softmax", "moller:alpha=0.5,beta=0",
                                         "barron:norm=true,alpha=-inf", "smf:gamma=4"};
  const std::string alphabet = std::string(":=,.+- e0919{}nanif\xff") + '\0';
  Random random(0);
  int accepted = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    std::string text = seeds[trial % seeds.size()];
    for (int edit = 0; edit <= trial % 3; ++edit) {
      const std::size_t place = random.bits() % text.size();
      text.replace(place, random.bits() % 2, 1, alphabet[random.bits() % alphabet.size()]);
    }
    formula::Spec spec;
    try {
      spec = formula::parse_spec(text);
    } catch (const c10::ValueError&) {
      continue;
    }
    const formula::Spec again = formula::parse_spec(formula::format_spec(spec));
    EXPECT_TRUE(again.loss == spec.loss && again.values == spec.values &&
                again.output == spec.output)
        << text;
    ++accepted;
  }
  EXPECT_GT(accepted, 20);
}

}  // namespace
}  // namespace losskit::test
