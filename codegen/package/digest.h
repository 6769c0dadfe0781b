// A 128-bit digest of a stream of byte strings, at memory speed. It guards against accident, not against an adversary.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace ingot::codegen {

class Digest {
 public:
  // Where one piece ends and the next begins is part of the digest.
  void add(std::string_view bytes);
  std::string hex() const;

 private:
  void absorb(const char* block);

  std::array<std::uint64_t, 4> lanes_ = {1, 2, 3, 4};
};

}  // namespace ingot::codegen
