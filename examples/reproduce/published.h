// The figures that the papers print. Errors and accuracies are in percent.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace published {

struct SilvaRow {
  std::string label;
  std::string loss;
  std::array<double, 3> errors;  // for each number of hidden units
};

struct SilvaSet {
  std::string file;
  std::array<std::int64_t, 3> hidden;
  std::vector<SilvaRow> rows;
};

/// Silva, Marques de Sá and Alexandre (2008), table 2: mean test errors.
inline std::vector<SilvaSet> silva_table_2() {
  return {{"ionosphere",
           {2, 7, 10},
           {{"MSE", "mse", {12.60, 12.50, 12.63}},
            {"CE", "ce", {12.26, 12.23, 12.21}},
            {"E_Exp", "exp:tau=2", {12.32, 12.31, 12.30}},
            {"Møller", "moller:alpha=0.5", {12.33, 12.29, 12.35}},
            {"Z-EDM", "exp:tau=-10", {12.66, 12.53, 12.66}},
            {"MSE(-)", "exp:tau=-100", {12.59, 12.52, 12.61}},
            {"MSE(+)", "exp:tau=100", {12.63, 12.50, 12.61}},
            {"E_SMF", "smf:gamma=4", {12.56, 12.54, 12.54}}}},
          {"wine",
           {2, 3, 6},
           {{"MSE", "mse", {2.37, 2.13, 1.99}},
            {"CE", "ce", {2.64, 2.10, 2.02}},
            {"E_Exp", "exp:tau=5", {2.38, 2.12, 1.96}},
            {"Møller", "moller:alpha=0.5", {2.33, 2.12, 1.95}},
            {"Z-EDM", "exp:tau=-10", {2.46, 2.17, 2.01}},
            {"MSE(-)", "exp:tau=-100", {2.35, 2.11, 1.97}},
            {"MSE(+)", "exp:tau=100", {2.35, 2.16, 1.97}}}},
          {"new_thyroid",
           {2, 4, 8},
           {{"MSE", "mse", {4.69, 4.23, 4.17}},
            {"CE", "ce", {4.26, 4.07, 3.98}},
            {"E_Exp", "exp:tau=0.1", {3.25, 3.21, 3.22}},
            {"Møller", "moller:alpha=5", {3.97, 3.80, 3.81}},
            {"Z-EDM", "exp:tau=-10", {5.46, 4.45, 4.39}},
            {"MSE(-)", "exp:tau=-100", {4.73, 4.22, 4.19}},
            {"MSE(+)", "exp:tau=100", {4.54, 4.16, 4.13}}}},
          {"liver",
           {17, 18, 19},
           {{"MSE", "mse", {28.89, 28.86, 28.75}},
            {"CE", "ce", {29.37, 29.15, 29.26}},
            {"E_Exp", "exp:tau=10", {28.99, 29.05, 28.76}},
            {"Møller", "moller:alpha=0.1", {28.90, 28.94, 28.71}},
            {"Z-EDM", "exp:tau=-10", {29.01, 28.91, 28.87}},
            {"MSE(-)", "exp:tau=-100", {28.81, 28.83, 28.74}},
            {"MSE(+)", "exp:tau=100", {28.89, 28.78, 28.94}},
            {"E_SMF", "smf:gamma=2", {29.10, 28.87, 28.86}}}},
          {"wdbc",
           {2, 3, 4},
           {{"MSE", "mse", {2.57, 2.56, 2.59}},
            {"CE", "ce", {2.51, 2.58, 2.57}},
            {"E_Exp", "exp:tau=9", {2.57, 2.58, 2.59}},
            {"Møller", "moller:alpha=0.1", {2.56, 2.54, 2.56}},
            {"Z-EDM", "exp:tau=-1.2", {2.49, 2.53, 2.55}},
            {"MSE(-)", "exp:tau=-100", {2.56, 2.56, 2.59}},
            {"MSE(+)", "exp:tau=100", {2.58, 2.56, 2.58}},
            {"E_SMF", "smf:gamma=2", {2.62, 2.62, 2.64}}}},
          {"olive",
           {2, 3, 6},
           {{"MSE", "mse", {5.55, 5.41, 5.27}},
            {"CE", "ce", {5.50, 5.37, 5.29}},
            {"E_Exp", "exp:tau=5", {5.39, 5.30, 5.28}},
            {"Møller", "moller:alpha=0.5", {5.49, 5.46, 5.26}},
            {"Z-EDM", "exp:tau=-10", {5.61, 5.53, 5.38}},
            {"MSE(-)", "exp:tau=-100", {5.55, 5.41, 5.28}},
            {"MSE(+)", "exp:tau=100", {5.55, 5.39, 5.28}}}}};
}

/// Silva, Marques de Sá and Alexandre (2008), table 3: mean test errors.
inline std::vector<SilvaSet> silva_table_3() {
  return {{"pima",
           {2, 3, 6},
           {{"MSE", "mse", {24.48, 25.09, 25.36}},
            {"CE", "ce", {23.45, 23.61, 23.26}},
            {"E_Exp", "exp:tau=0.5", {23.36, 23.23, 23.38}},
            {"Møller", "moller:alpha=4", {23.42, 23.43, 23.30}},
            {"Z-EDM", "exp:tau=-10", {23.35, 23.44, 23.22}}}},
          {"pb12",
           {2, 4, 8},
           {{"MSE", "mse", {10.49, 11.66, 13.96}},
            {"CE", "ce", {7.74, 7.54, 7.19}},
            {"E_Exp", "exp:tau=9", {8.02, 7.40, 7.10}},
            {"Møller", "moller:alpha=0.1", {7.99, 7.50, 7.17}},
            {"Z-EDM", "exp:tau=-10", {8.66, 7.72, 7.56}}}},
          {"spambase",
           {3, 4, 6},
           {{"MSE", "mse", {7.85, 7.88, 8.07}},
            {"CE", "ce", {6.86, 6.77, 6.65}},
            {"E_Exp", "exp:tau=5", {6.86, 6.78, 6.78}},
            {"Møller", "moller:alpha=0.1", {6.96, 6.79, 6.72}},
            {"Z-EDM", "exp:tau=-10", {7.04, 6.87, 6.80}}}},
          {"vowel",
           {18, 19, 20},
           {{"MSE", "mse", {35.27, 35.54, 35.48}},
            {"CE", "ce", {13.31, 13.00, 12.06}},
            {"E_Exp", "exp:tau=3", {13.10, 12.65, 12.69}},
            {"Møller", "moller:alpha=2", {13.10, 11.89, 11.53}},
            {"Z-EDM", "exp:tau=-10", {18.16, 17.90, 16.56}}}},
          {"vehicle",
           {14, 17, 20},
           {{"MSE", "mse", {24.15, 24.32, 24.65}},
            {"CE", "ce", {18.57, 18.49, 18.07}},
            {"E_Exp", "exp:tau=4", {18.57, 18.07, 18.29}},
            {"Møller", "moller:alpha=0.3", {18.53, 18.53, 18.22}},
            {"Z-EDM", "exp:tau=-10", {19.06, 18.62, 18.74}}}},
          {"ctg",
           {15, 18, 20},
           {{"MSE", "mse", {21.24, 20.52, 21.09}},
            {"CE", "ce", {16.51, 16.10, 15.71}},
            {"E_Exp", "exp:tau=10", {15.70, 15.67, 15.59}},
            {"Møller", "moller:alpha=0.1", {16.07, 15.65, 15.50}},
            {"Z-EDM", "exp:tau=-10", {16.33, 16.20, 16.42}}}}};
}

struct ZahraRow {
  const char* loss;
  double crab_accuracy;  // table 2
  double curve_rmse;     // table 3
};

/// Zahra, Essai and Abd Ellah.
inline constexpr std::array kZahra{
    ZahraRow{"mse", 100, 0.0104},           ZahraRow{"cauchy", 100, 0.0107},
    ZahraRow{"fair", 100, 0.0132},          ZahraRow{"lmls", 96.7, 0.0106},
    ZahraRow{"geman_mcclure", 100, 0.0117}, ZahraRow{"l1", 80, 0.0156},
    ZahraRow{"huber", 80, 0.6121}};

}  // namespace published
