// A whole model: its inputs, outputs and state.
#include "frontend/tflite/frame.h"
#include "frontend/tflite/tflite.h"

namespace ingot {
namespace tflite {
namespace {

class SubgraphReader : public ModelReader {
 public:
  explicit SubgraphReader(const ModelRequest& request)
      : request_(request), model_(parse_model(map_file(request.path))), stored_(model_) {}

  std::vector<InputDeclaration> inputs(Builder& sizes) override {
    return mapped(subgraph().inputs, [&](std::int64_t index) {
      const Tensor& tensor = subgraph().tensors[index];
      Type type{tensor.dtype};
      for (const std::int64_t size : tensor.signature)
        type.shape.push_back(size >= 0 ? Dim(size) : sizes.input_size(fmt::format("{}_{}", tensor.name, type.rank())));
      return InputDeclaration{tensor.name, type, true, file_location(request_.path)};
    });
  }

  std::vector<std::string> output_names() const override {
    return mapped(subgraph().outputs, [&](std::int64_t index) { return subgraph().tensors[index].name; });
  }

  std::vector<StoredTensor> stored_tensors() const override { return stored_.states(); }

  Values build(const ModelCall& call) override {
    Reading reading{{request_.builder, request_.options}, model_, stored_, request_.path, call.variables};
    reading.user_inputs = call.user_inputs;
    Frame frame(reading, 0);
    frame.run(mapped(call.arguments, [](Value value) { return Held{.values = value}; }));
    return mapped(subgraph().outputs, [&](std::int64_t index) { return frame.values(index); });
  }

 private:
  const Subgraph& subgraph() const { return model_.subgraphs[0]; }

  ModelRequest request_;
  Model model_;
  Stored stored_;
};

}  // namespace
}  // namespace tflite

std::unique_ptr<ModelReader> open_tflite(const ModelRequest& request) {
  return std::make_unique<tflite::SubgraphReader>(request);
}

}  // namespace ingot
