// Beam search over a small recurrent language model. Token 0 ends a text.
#include <ingot/ingot.h>

#include <iostream>
#include <limits>

using ingot::Tensor;
using ingot::whole, ingot::new_axis;

constexpr int kBeams = 3, kWords = 12, kWidth = 8, kLongest = 32, kEnd = 0;
constexpr float kNever = -std::numeric_limits<float>::infinity();

// The model is not trained. Its weights are a fixed scramble, so that the sample needs no file.
Tensor scrambled(int rows, int columns, double rate) {
  const Tensor places = ingot::arange(rows * columns).astype(ingot::DType::f64);
  return (places * places * rate).sin().reshape(rows, columns).astype(ingot::DType::f32);
}

struct Decoder {
  Tensor embedding = scrambled(kWords, kWidth, 0.7), recurrence = scrambled(kWidth, kWidth, 1.3),
         readout = scrambled(kWidth, kWords, 2.9);

  // Moves each beam's state on by one token, and gives the log probabilities of the next.
  Tensor read(Tensor& state, const Tensor& tokens) const {
    state = (embedding[tokens] + state.matmul(recurrence)).tanh();
    return state.matmul(readout).log_softmax();
  }
};

// The likeliest texts that follow `first`, best first, and their log probabilities.
std::pair<Tensor, Tensor> search(const Tensor& first, const Tensor& limit) {
  const Decoder decoder;
  const Tensor padding = ingot::where(ingot::arange(kWords) == kEnd, 0.0F, kNever);
  Tensor state = ingot::zeros({kBeams, kWidth});
  Tensor log_p = decoder.read(state, first.broadcast_to({kBeams}));
  // The beams begin alike, so only one of them may compete in the first step.
  Tensor scores = ingot::where(ingot::arange(kBeams) == 0, 0.0F, kNever);
  Tensor tokens = ingot::zeros({kBeams, 0}, ingot::DType::i64).with_capacity(1, kLongest);
  while (tokens.size(1) < limit) {
    const auto [best, places] = ingot::top_k((scores.at({whole, new_axis}) + log_p).ravel(), kBeams);
    const Tensor parents = places / kWords, next = places % kWords;
    scores = best;
    tokens = ingot::concatenate({tokens[parents], next.at({whole, new_axis})}, 1);
    if ((next == kEnd).all()) break;
    state = state[parents];
    log_p = ingot::where((next == kEnd).at({whole, new_axis}), padding, decoder.read(state, next));
  }
  return {tokens, scores};
}
INGOT_GRAPH(search, "first: i64, limit: i64 -> (tokens, scores)");

int main(int count, char** words) {
  if (count != 3) return std::cerr << "usage: beam_search FIRST LIMIT\n", 2;
  const auto [tokens, scores] = search(ingot::scalar(std::stoll(words[1])), ingot::scalar(std::stoll(words[2])));
  std::cout << "tokens: " << tokens << "\nscores: " << scores << "\n";
}
