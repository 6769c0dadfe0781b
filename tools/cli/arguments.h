// The command line, parsed. docs/reference/command-line.md describes it.
#pragma once

#include "tools/driver/engine.h"
#include "tools/driver/measurement.h"

namespace ingot::cli {

struct TrainingOptions {
  std::optional<std::int64_t> batch;
  std::optional<std::int64_t> epochs;  // Both count from the start of the run, even if it is resumed.
  std::optional<std::int64_t> steps;
  std::optional<std::uint64_t> seed;
  std::int64_t save_every = 0;
  bool in_order = false;
  bool resume = false;
};

// The options of all commands; each reads those that it offers.
struct Arguments {
  std::string command;
  std::string model;
  LoadOptions load;
  RunOptions run;
  GivenInputs inputs;
  Seeding seeding;
  std::string destination;  // -o, or the second argument of `convert`.
  std::string name;         // Of the library, or of the operator to describe.
  Emit emit = Emit::static_library;
  std::string depfile;
  std::string output_format = "npy";
  std::string save;  // Of `run`: the checkpoint to write.
  bool overwrite = false;
  bool find_nan = false;
  TrainingOptions training;

  std::vector<std::string> paths;  // Of `check`.
  std::optional<double> rtol;
  std::optional<double> atol;

  Sampling sampling;  // Of `bench`.
  bool tune = false;

  std::string format;  // Of `show`.
  std::string after;
  bool json = false;
  bool markdown = false;

  std::string help;  // If not empty, print it and do nothing else.

  bool runs_a_model() const {
    return command == "run" || command == "train" || command == "check" || command == "bench";
  }
};

// `words` do not include the program's name. Throws a UsageError.
Arguments parse_arguments(const std::vector<std::string>& words);

}  // namespace ingot::cli
