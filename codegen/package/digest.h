// A 128-bit digest of a stream of byte strings, at memory speed. It guards against accident, not against an adversary.
#pragma once

#include <string>
#include <string_view>

namespace ingot::codegen {

class Digest {
 public:
  // Where one piece ends and the next begins is part of the digest.
  void add(std::string_view bytes);
  std::string hex() const;

 private:
  std::string hashes_;  // Of the pieces.
};

}  // namespace ingot::codegen
