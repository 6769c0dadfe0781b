// Writes the main function of a standalone program.
#include "codegen/package/interface.h"

namespace ingot::codegen {

std::string write_program(const std::string& name) {
  return fmt::format(R"(// A program that runs the model {0} on .npy files, compiled by Ingot.
#define INGOT_PROGRAM
#define _CRT_SECURE_NO_WARNINGS
#include "{0}.h"
#include "{0}_runtime/program/program.h"

__attribute__((noinline)) static int run(int argc, char** argv) {{
  return ingot_runtime::run_program(
      argc, argv,
      ingot_runtime::library_of({0}_info, {0}_create, {0}_destroy, {0}_sizes, {0}_call, {0}_error, {0}_status_text,
                                {0}_load, {0}_save));
}}

INGOT_ON_ANY_CPU int main(int argc, char** argv) {{
  if (ingot_runtime::cpu_runs_build()) return run(argc, argv);
  fputs("error: ", stderr);
  fputs({0}_status_text(ingot_runtime::kUnsupportedCpu), stderr);
  fputs("\n", stderr);
  return ingot_runtime::kFailed;
}}
)",
                     name);
}

}  // namespace ingot::codegen
