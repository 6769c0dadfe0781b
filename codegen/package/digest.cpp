#include "codegen/package/digest.h"

#include <fmt/core.h>

#include <cstring>

namespace ingot::codegen {
namespace {

constexpr std::size_t kBlock = 32;

// One to one, so that a changed word always changes its lane. The multiplier is 2^64 over the golden ratio.
std::uint64_t mix(std::uint64_t word) {
  constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
  word = (word ^ word >> 32) * kOdd;
  return (word ^ word >> 29) * kOdd;
}

}  // namespace

void Digest::absorb(const char* block) {
  std::array<std::uint64_t, 4> words{};
  std::memcpy(words.data(), block, kBlock);
  // Each word goes into two lanes, so that two streams must collide in 128 bits at least.
  for (std::size_t i = 0; i < 4; ++i) lanes_[i] = mix(lanes_[i] ^ words[i]) + words[(i + 1) % 4];
}

void Digest::add(std::string_view bytes) {
  const std::array<std::uint64_t, 4> length = {bytes.size()};
  absorb(reinterpret_cast<const char*>(length.data()));
  for (; bytes.size() >= kBlock; bytes.remove_prefix(kBlock)) absorb(&bytes.front());
  std::array<char, kBlock> rest{};
  bytes.copy(rest.data(), bytes.size());
  absorb(rest.data());
}

std::string Digest::hex() const {
  return fmt::format("{:016x}{:016x}", mix(mix(lanes_[0]) + lanes_[2]), mix(mix(lanes_[1]) + lanes_[3]));
}

}  // namespace ingot::codegen
