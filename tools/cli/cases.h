// Case folders, in ONNX's test layout: model.*, test_data_set_N/ with input_K.pb and output_K.pb, and data.json.
#pragma once

#include <string>
#include <vector>

namespace ingot::cli {

struct DataSet {
  std::string name;
  std::vector<std::string> inputs;  // Paths, in order.
  std::vector<std::string> outputs;
};

struct Case {
  std::string model;
  std::vector<DataSet> data_sets;
  // From data.json. The defaults are those of ONNX's own test runner.
  double rtol = 1e-3;
  double atol = 1e-7;
  std::vector<std::string> arguments;  // As for `ingot run`.
  std::string printed;
};

// `folder` itself if it holds a model, and otherwise its subfolders that do. Throws an Error if there is none.
std::vector<std::string> find_cases(const std::string& folder);
Case read_case(const std::string& folder);

}  // namespace ingot::cli
