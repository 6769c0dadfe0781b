#include "codegen/package/digest.h"

#include <fmt/core.h>
#include <xxhash.h>

namespace ingot::codegen {
namespace {

std::string hash_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace

void Digest::add(std::string_view bytes) { hashes_ += hash_of(bytes); }
std::string Digest::hex() const { return hash_of(hashes_); }

}  // namespace ingot::codegen
