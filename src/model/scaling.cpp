#include "model/scaling.h"

#include <c10/util/Exception.h>

#include <algorithm>
#include <cmath>

#include "kernels/cpu/median.h"

namespace losskit {

Scaling::Scaling(MatrixView matrix, std::span<const std::int64_t> rows) : Scaling(matrix.columns) {
  matrix.visit([&](const auto* data) {
    // Measured from its first value, a constant column has sums of exactly 0, and a large offset
    // costs no digits.
    std::vector<double> origin(matrix.columns, 0);
    for (std::int64_t column = 0; column < matrix.columns; ++column) {
      const auto at = [&](std::int64_t row) { return data[row * matrix.columns + column]; };
      const auto first =
          std::ranges::find_if(rows, [&](std::int64_t row) { return !std::isnan(at(row)); });
      origin[column] = first == rows.end() ? 0 : at(*first);
    }
    std::vector<double> squares(matrix.columns, 0);
    std::vector<double> counts(matrix.columns, 0);
    for (const std::int64_t row : rows) {
      for (std::int64_t column = 0; column < matrix.columns; ++column) {
        const double distance = data[row * matrix.columns + column] - origin[column];
        if (!std::isnan(distance)) {
          mean[column] += distance;
          squares[column] += distance * distance;
          counts[column] += 1;
        }
      }
    }
    for (std::int64_t column = 0; column < matrix.columns; ++column) {
      const double count = std::max(counts[column], 1.0);
      TORCH_CHECK_VALUE(std::isfinite(squares[column]), "column ", column,
                        " spreads too widely to be standardised; the limit is about 1e150");
      const double shift = mean[column] / count;
      const double deviation = std::sqrt(squares[column] / count - shift * shift);
      mean[column] = origin[column] + shift;
      scale[column] = deviation > 0 ? deviation : 1;
    }
  });
}

Scaling Scaling::robust(MatrixView matrix, std::span<const std::int64_t> rows) {
  Scaling scaling(matrix, rows);  // for its checks
  std::vector<double> values(rows.size());
  for (std::int64_t column = 0; column < matrix.columns; ++column) {
    matrix.visit([&](const auto* data) {
      std::ranges::transform(rows, values.begin(),
                             [&](std::int64_t row) { return data[row * matrix.columns + column]; });
    });
    scaling.mean[column] = cpu::median(std::span(values));
    scaling.scale[column] = cpu::robust_scale(std::span(values), /*centred=*/true);
  }
  return scaling;
}

}  // namespace losskit
