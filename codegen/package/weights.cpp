#include "codegen/package/weights.h"

#include <cstring>
#include <ostream>
#include <sstream>

#include "codegen/package/digest.h"
#include "codegen/plan/arena.h"
#include "runtime/formats/string_handles.h"
#include "runtime/formats/weights_format.h"

namespace ingot::codegen {
namespace {

constexpr std::string_view kSourceOpening =
    R"(// The weights of {0}, compiled by Ingot. Only {0}.api.cpp includes this file.
// To put them in a section of their own, define {0}_WEIGHTS_SECTION as its name, in quotes.
#if defined({0}_WEIGHTS_SECTION)
__attribute__((section({0}_WEIGHTS_SECTION)))
#elif defined(__ELF__)
__attribute__((section(".rodata.{0}_weights")))
#endif
static const uint64_t {0}_weights[] __attribute__((aligned(8))) = {{)";

std::string_view bytes_of(const Array& array) {
  return {reinterpret_cast<const char*>(array.data()), static_cast<std::size_t>(array.byte_count())};
}

std::int64_t stored_bytes(const Weight& weight) {
  const auto& packing = weight.packing;
  return packing ? element_count(packing->shape()) * size_of(packing->layout.dtype) : weight.array.byte_count();
}

// Their handles, and then each distinct string, as they are stored at that offset.
Array laid_out_strings(const Array& strings, std::int64_t offset) {
  std::string bytes(strings.byte_count(), '\0');
  std::map<std::string_view, std::uint64_t> handles = {{"", 0}};
  for (std::int64_t i = 0; i < strings.size(); ++i) {
    const std::string_view text = strings.text(i);
    const auto [entry, is_new] = handles.try_emplace(
        text, ingot_runtime::string_handle(ingot_runtime::StringHome::weights, offset + std::ssize(bytes)));
    const auto size = static_cast<std::uint32_t>(text.size());
    if (is_new) bytes.append(reinterpret_cast<const char*>(&size), sizeof size).append(text);
    std::memcpy(bytes.data() + i * sizeof entry->second, &entry->second, sizeof entry->second);
  }
  return Array::view(DType::u8, {std::ssize(bytes)}, bytes.data(), nullptr).clone();
}

// Writes the constants in whole cache lines, and keeps their checksum.
class Sink {
 public:
  explicit Sink(std::ostream& out) : out_(out) {}

  void operator<<(std::string_view bytes) {
    if (!pending_.empty()) bytes = pending_.append(bytes);
    const std::string_view whole = bytes.substr(0, bytes.size() / kAlignment * kAlignment);
    checksum_.add(whole.data(), whole.size());
    out_ << whole;
    pending_ = std::string(bytes.substr(whole.size()));
  }

  void align(std::size_t to) { *this << std::string((kAlignment - pending_.size()) % to, '\0'); }
  void finish() { out_.write(reinterpret_cast<const char*>(&checksum_), sizeof checksum_); }

 private:
  std::string pending_;
  std::ostream& out_;
  ingot_runtime::WeightsChecksum checksum_{};
};

}  // namespace

std::int64_t Weights::add(const Weight& weight) {
  if (weight.array.dtype() == DType::string) {
    const auto [known, is_new] = strings_.try_emplace(std::string(bytes_of(weight.array)));
    if (is_new) known->second = add({laid_out_strings(weight.array, bytes_), {}});
    return known->second;
  }
  Digest digest;
  digest.add(bytes_of(weight.array));
  if (const auto& packing = weight.packing) {
    const auto [layout, batches, depth, groups, columns, winograd_tile, is_transposed, code_bits] = *packing;
    digest.add(name_of(weight.array.dtype()));
    digest.add(to_string(Type{layout.dtype,
                              {layout.width, layout.depth_step, batches, depth, groups, columns, winograd_tile,
                               is_transposed ? 1 : 0, code_bits}}));
  }
  const auto [found, is_new] = by_digest_.try_emplace(digest.hex(), entries_.size());
  if (!is_new) {
    const Entry& entry = entries_[found->second];
    INGOT_ASSERT(entry.weight.packing == weight.packing && bytes_of(entry.weight.array) == bytes_of(weight.array));
    return entry.offset;
  }
  entries_.push_back({weight, bytes_});
  bytes_ += aligned(stored_bytes(weight), alignment_).value();
  return entries_.back().offset;
}

std::int64_t Weights::byte_count() const { return aligned(bytes_, kAlignment).value(); }

std::string Weights::digest() const {
  Digest digest;
  for (const auto& [content, entry] : by_digest_) digest.add(content + std::to_string(entry));
  return digest.hex();
}

void Weights::write(const std::string& model_hash, std::ostream& file) const {
  ingot_runtime::WeightsHeader header{.version = ingot_runtime::kWeightsVersion,
                                      .bytes = static_cast<std::uint64_t>(byte_count())};
  std::memcpy(header.magic, ingot_runtime::kWeightsMagic, sizeof header.magic);
  model_hash.copy(header.model_hash, sizeof header.model_hash);
  file.write(reinterpret_cast<const char*>(&header), sizeof header);
  Sink out(file);
  for (const auto& [weight, offset] : entries_) {
    if (weight.packing) {
      pack_panels(weight.array, *weight.packing, [&](const Array& panel) { out << bytes_of(panel); });
    } else {
      out << bytes_of(weight.array);
    }
    out.align(alignment_);
  }
  out.align(kAlignment);
  out.finish();
}

void Weights::write_as_source(const std::string& name, const std::string& model_hash, std::ostream& file) const {
  constexpr std::size_t kLineBytes = 48;
  std::ostringstream stream;
  write(model_hash, stream);
  const std::string_view bytes = stream.view();
  file << fmt::format(kSourceOpening, name);
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(std::uint64_t)) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data() + at, sizeof word);
    file << fmt::format("{}{:#x},", at % kLineBytes == 0 ? "\n" : "", word);
  }
  file << "\n};\n";
}

}  // namespace ingot::codegen
