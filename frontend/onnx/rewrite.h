// Changes to an ONNX graph that come before it is imported.
#pragma once

#include "frontend/onnx/proto.h"

namespace ingot::onnx {

// An input that is a map becomes the vectors NAME_keys and NAME_values, which its users take in its place.
void split_maps(GraphProto& graph);

// A TfIdfVectorizer takes over the input and the attributes of a Tokenizer that only it uses. It can then count tokens
// as it finds them, with no bound on their number.
void merge_tokenizers(GraphProto& graph);

}  // namespace ingot::onnx
