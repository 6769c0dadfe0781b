// A module compiled, loaded into this process and instantiated. It is called much as the Interpreter is.
#pragma once

#include "tools/driver/loaded_library.h"

namespace ingot {

class CompiledModel {
 public:
  // A call with its arguments laid out, so that repeating it costs nothing but the graph's own work.
  class Call {
   public:
    void operator()();  // Throws an Error if the graph fails.
    // The same, but where a state that grows is full, this resets the variables and calls again.
    void wrapping_around();
    std::vector<Array> outputs() const;  // Of the latest call.

   private:
    friend class CompiledModel;
    Call(CompiledModel& model, int graph) : model_(model), graph_(graph) {}

    int status();

    CompiledModel& model_;
    int graph_;
    Ints dims_;
    std::vector<Array> inputs_;
    std::vector<Array> buffers_;  // For the outputs, at their capacities.
    std::vector<const void*> input_pointers_;
    std::vector<void*> output_pointers_;
  };

  // `module` is as a front end gives it, and must outlive this. To use profile(), add -DINGOT_PROFILE to the flags.
  explicit CompiledModel(const Module& module, const BuildOptions& options = {}, int threads = 1);
  CompiledModel(const CompiledModel&) = delete;
  CompiledModel& operator=(const CompiledModel&) = delete;

  // `graph` is one of the module's. Throws an Error if the inputs do not fit, or if the graph fails.
  std::vector<Array> run(const Graph& graph, const std::vector<Array>& inputs);
  // The same with the least overhead, for the graph at that position. The inputs are aligned for their types.
  std::vector<Array> run_lightly(int graph, std::span<const Array* const> inputs);
  Call prepare(const Graph& graph, const std::vector<Array>& inputs);

  // Replaces the instance with a new one, whose variables have their initial values.
  void restart(int threads);
  Array variable(const std::string& name) const;
  void set_variable(const std::string& name, const Array& value);

  std::int64_t memory_in_use() const;  // By the instance, without the weights.
  std::int64_t device_bytes() const;   // Under CUDA alone.
  struct KernelUse {
    std::int64_t nanoseconds;
    std::int64_t runs;
  };
  std::vector<KernelUse> profile() const;  // So far, for each of library().kernel_calls.
  std::uint64_t usable_tiles() const;      // For KernelCall::tile. It needs the same flag.
  const GeneratedLibrary& library() const { return built_.generated; }

  // Receives what the graph prints. Standard output by default.
  std::function<void(std::string_view)> print;

 private:
  const char* name_in_c(const std::string& variable) const;

  const Module& module_;
  BuiltLibrary built_;
  std::optional<LibraryInstance> instance_;
  Ints dims_;  // These two are kept from one light call to the next.
  std::vector<void*> pointers_;
};

}  // namespace ingot
