// Reads the examples' data sets: a header, then numeric features with the label last.
#pragma once

#include <ATen/ATen.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

struct LabelledTable {
  at::Tensor features;  // float64 [rows, features]
  at::Tensor labels;    // places in class_names
  std::vector<std::string> feature_names;
  std::vector<std::string> class_names;
};

inline std::vector<std::string> split_cells(const std::string& line) {
  std::vector<std::string> cells;
  std::istringstream stream(line);
  for (std::string cell; std::getline(stream >> std::ws, cell, ',');) {
    cells.push_back(cell.substr(0, cell.find_last_not_of(" \t\r") + 1));
  }
  return cells;
}

inline LabelledTable read_labelled_table(const std::filesystem::path& path) {
  std::ifstream file(path);
  std::string line;
  TORCH_CHECK(std::getline(file, line), "cannot read ", path);
  LabelledTable table;
  table.feature_names = split_cells(line);
  TORCH_CHECK(table.feature_names.size() >= 2, path, " must start with comma-separated names");
  table.feature_names.pop_back();

  std::vector<double> values;
  std::vector<std::int64_t> labels;
  for (int number = 2; std::getline(file, line); ++number) {
    std::vector<std::string> cells = split_cells(line);
    if (cells.empty()) {
      continue;
    }
    TORCH_CHECK(cells.size() == table.feature_names.size() + 1, path, ", line ", number, ": found ",
                cells.size(), " cells instead of ", table.feature_names.size() + 1);
    labels.push_back(std::ranges::find(table.class_names, cells.back()) -
                     table.class_names.begin());
    if (labels.back() == std::ssize(table.class_names)) {
      table.class_names.push_back(cells.back());
    }
    cells.pop_back();
    for (const std::string& cell : cells) {
      std::istringstream text(cell);
      TORCH_CHECK(text >> values.emplace_back() && text.eof(), path, ", line ", number, ": '", cell,
                  "' is not a number");
    }
  }
  TORCH_CHECK(!labels.empty(), path, " has no line after its header");
  table.labels = at::tensor(labels, at::kLong);
  table.features = at::tensor(values, at::kDouble).view({-1, std::ssize(table.feature_names)});
  return table;
}
