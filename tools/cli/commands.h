// The commands. Each returns its exit status, or throws.
#pragma once

#include "tools/cli/arguments.h"

namespace ingot::cli {

inline constexpr int kDone = 0;
inline constexpr int kFailed = 1;
inline constexpr int kWrongUsage = 2;
inline constexpr int kBug = 70;

int compile(const Arguments& arguments);
int run(const Arguments& arguments);
int train(const Arguments& arguments);
int check(const Arguments& arguments);
int bench(const Arguments& arguments);
int show(const Arguments& arguments);
int convert(const Arguments& arguments);
int ops(const Arguments& arguments);

}  // namespace ingot::cli
