#include "model/scaling.h"

#include <c10/util/Exception.h>

#include <algorithm>
#include <cmath>

#include "kernels/cpu/median.h"

namespace losskit {

Scaling::Scaling(MatrixView matrix, std::span<const std::int64_t> rows) : Scaling(matrix.columns) {
  matrix.visit([&](const auto* data) {
    // Measured from the first row, a constant column has sums of exactly 0, and a large offset
    // costs no digits.
    const std::vector<double> origin(data + rows.front() * matrix.columns,
                                     data + (rows.front() + 1) * matrix.columns);
    std::vector<double> squares(matrix.columns, 0);
    for (const std::int64_t row : rows) {
      for (std::int64_t column = 0; column < matrix.columns; ++column) {
        const double distance = data[row * matrix.columns + column] - origin[column];
        mean[column] += distance;
        squares[column] += distance * distance;
      }
    }
    const auto count = static_cast<double>(rows.size());
    for (std::int64_t column = 0; column < matrix.columns; ++column) {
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
