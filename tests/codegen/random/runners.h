// Ways to run the calls of a random module as generated code.
#pragma once

#include "tests/support/random/random_graph.h"
#include "tools/driver/compiled_model.h"

namespace ingot::testing {

using Results = std::vector<std::vector<CallResult>>;  // By graph, then by call.
using Runner = std::function<Results(const RandomModule&)>;

// Also checks that three threads give the bits of one.
Runner in_process(const BuildOptions& options);
// Links driver.c with the same flags, and runs it, through the emulator if there is one.
Runner in_a_program(const Toolchain& toolchain, const Command& emulator = {});

// Each is empty if its tools are not installed.
Runner on_aarch64(const std::string& architecture, const std::string& processor = "max");
Runner on_cortex_m(const std::string& core);
Runner as_webassembly();
Runner with_clang(const Toolchain& toolchain = {});

}  // namespace ingot::testing
