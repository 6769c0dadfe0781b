#include "codegen/package/weights.h"

#include <cstring>
#include <ostream>

#include "codegen/package/digest.h"
#include "codegen/plan/arena.h"
#include "codegen/target/panels.h"
#include "runtime/formats/weights_format.h"

namespace ingot::codegen {
namespace {

std::string_view bytes_of(const Array& array) {
  return {reinterpret_cast<const char*>(array.data()), static_cast<std::size_t>(array.byte_count())};
}

std::int64_t stored_bytes(const Weight& weight) {
  if (!weight.packing) return weight.array.byte_count();
  const auto [batches, depth, groups, columns, winograd_tile] = *weight.packing;
  return batches * groups * ceil_divide(columns, kPanel).value() * depth * kPanel * size_of(DType::f32);
}

// Writes pieces of the constants, each padded to a cache line, and keeps their checksum.
class Sink {
 public:
  explicit Sink(std::ostream& out) : out_(out) {}

  void operator<<(std::string_view bytes) {
    const std::size_t whole = bytes.size() / kLine * kLine;
    write(bytes.substr(0, whole));
    if (whole < bytes.size()) write(std::string(bytes.substr(whole)).append(whole + kLine - bytes.size(), '\0'));
  }

  void finish() { out_.write(reinterpret_cast<const char*>(&checksum_), sizeof checksum_); }

 private:
  static constexpr std::size_t kLine = 64;

  void write(std::string_view lines) {
    checksum_.add(lines.data(), lines.size());
    out_ << lines;
  }

  std::ostream& out_;
  ingot_runtime::WeightsChecksum checksum_{};
};

void write_panels(const Array& array, const Weight::Packing& packing, Sink& out) {
  const auto [batches, depth, groups, columns, winograd_tile] = packing;
  for (std::int64_t matrix = 0; matrix < batches * groups; ++matrix) {
    for (std::int64_t first = 0; first < columns; first += kPanel) {
      Array panel(DType::f32, {depth, kPanel});
      const std::int64_t width = std::min(kPanel, columns - first);
      for (std::int64_t k = 0; k < depth; ++k) {
        const std::int64_t source = ((matrix / groups * depth + k) * groups + matrix % groups) * columns + first;
        if (array.dtype() == DType::f32) {
          std::memcpy(panel.mutable_data() + k * kPanel * sizeof(float), array.data() + source * sizeof(float),
                      width * sizeof(float));
          continue;
        }
        for (std::int64_t i = 0; i < width; ++i) panel.set_real(k * kPanel + i, array.real(source + i));
      }
      out << bytes_of(panel);
    }
  }
}

}  // namespace

std::int64_t Weights::add(const Weight& weight) {
  Digest digest;
  digest.add(bytes_of(weight.array));
  if (const auto& packing = weight.packing) {
    digest.add(
        to_string(Type{weight.array.dtype(),
                       {packing->batches, packing->depth, packing->groups, packing->columns, packing->winograd_tile}}));
  }
  const auto [found, is_new] = by_digest_.try_emplace(digest.hex(), entries_.size());
  if (!is_new) {
    const Entry& entry = entries_[found->second];
    INGOT_ASSERT(entry.weight.packing == weight.packing && bytes_of(entry.weight.array) == bytes_of(weight.array));
    return entry.offset;
  }
  entries_.push_back({weight, bytes_});
  bytes_ += aligned(stored_bytes(weight)).value();
  return entries_.back().offset;
}

std::string Weights::digest() const {
  Digest digest;
  for (const auto& [content, entry] : by_digest_) digest.add(content + std::to_string(entry));
  return digest.hex();
}

void Weights::write(const std::string& model_hash, std::ostream& file) const {
  ingot_runtime::WeightsHeader header{.version = ingot_runtime::kWeightsVersion,
                                      .bytes = static_cast<std::uint64_t>(bytes_)};
  std::memcpy(header.magic, ingot_runtime::kWeightsMagic, sizeof header.magic);
  model_hash.copy(header.model_hash, sizeof header.model_hash);
  file.write(reinterpret_cast<const char*>(&header), sizeof header);
  Sink out(file);
  for (const auto& [weight, offset] : entries_) {
    if (weight.packing) {
      const std::int64_t tile = weight.packing->winograd_tile;
      write_panels(tile > 0 ? winograd_filter(weight.array, tile) : weight.array, *weight.packing, out);
    } else {
      out << bytes_of(weight.array);
    }
  }
  out.finish();
}

}  // namespace ingot::codegen
