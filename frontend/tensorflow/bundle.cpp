#include "frontend/tensorflow/bundle.h"

#include <isa-l/crc.h>

#include <bit>
#include <cstring>
#include <filesystem>

#include "frontend/arrays/arrays.h"
#include "frontend/common/protobuf.h"

namespace ingot::tensorflow {
namespace {

constexpr const char* kSaveAgain = "copy the whole folder of the model again, or save it again";

// CRC-32C, rotated and shifted as LevelDB stores it.
std::uint32_t masked_checksum(std::string_view bytes) {
  constexpr std::size_t kLongestPart = 1 << 30;
  std::uint32_t sum = ~0U;
  for (std::size_t start = 0; start < bytes.size(); start += kLongestPart) {
    const std::string_view part = bytes.substr(start, kLongestPart);
    sum = crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<char*>(part.data())), static_cast<int>(part.size()),
                      sum);
  }
  return std::rotr(~sum, 15) + 0xa282ead8;
}

std::uint64_t take_varint(std::string_view& bytes) {
  const char* next = bytes.data();
  const std::uint64_t value = protozero::decode_varint(&next, bytes.data() + bytes.size());
  bytes.remove_prefix(next - bytes.data());
  return value;
}

std::string_view take_bytes(std::string_view& bytes, std::uint64_t count) {
  if (count > bytes.size()) throw protozero::end_of_buffer_exception();
  return std::exchange(bytes, bytes.substr(count)).substr(0, count);
}

std::uint32_t word_in(std::string_view bytes) {
  std::uint32_t word = 0;
  std::memcpy(&word, take_bytes(bytes, sizeof word).data(), sizeof word);
  return word;
}

// A handle is a block's offset and size. After the block come its kind of compression, and a checksum of both.
std::string_view block_at(std::string_view file, std::string_view handle) {
  take_bytes(file, take_varint(handle));
  const std::string_view block = take_bytes(file, take_varint(handle)), compression = take_bytes(file, 1);
  if (masked_checksum({block.data(), block.size() + 1}) != word_in(file)) throw protozero::exception();
  if (compression[0] != 0) throw Error("the checkpoint's index is compressed", "save the model again with TensorFlow");
  return block;
}

// Each key shares a prefix with the one before. The block ends with a list of words, and then their count.
void for_each_entry(std::string_view block, const std::function<void(const std::string&, std::string_view)>& visit) {
  constexpr std::size_t kLongestKey = 1 << 14;
  const std::uint64_t tail = 4 * (std::uint64_t{word_in(block.substr(std::max<std::size_t>(block.size(), 4) - 4))} + 1);
  block = take_bytes(block, block.size() - tail);
  for (std::string key; !block.empty();) {
    const std::uint64_t shared = take_varint(block), own = take_varint(block), length = take_varint(block);
    if (shared > key.size() || own > kLongestKey - shared) throw protozero::exception();
    key.resize(shared);
    key += take_bytes(block, own);
    visit(key, take_bytes(block, length));
  }
}

std::map<std::string, std::string_view> entries_in(std::string_view file) {
  constexpr std::size_t kFooter = 48;
  if (file.size() < kFooter || !file.ends_with("\x57\xfb\x80\x8b\x24\x75\x47\xdb")) throw protozero::exception();
  std::string_view handles = file.substr(file.size() - kFooter);
  take_varint(handles);  // Those of a block of filters.
  take_varint(handles);
  std::map<std::string, std::string_view> entries;
  const char* reached = file.data();
  for_each_entry(block_at(file, handles), [&](const std::string&, std::string_view handle) {
    const std::string_view block = block_at(file, handle);
    if (block.data() < std::exchange(reached, block.data() + block.size())) throw protozero::exception();
    for_each_entry(block, [&](const std::string& key, std::string_view value) { entries[key] = value; });
  });
  return entries;
}

Bytes map_part(const std::string& path, const ReadOptions& options) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored))
    throw Error("this part of the model's variables is missing", kSaveAgain, file_location(path));
  if (options.on_file) options.on_file(path);
  return map_file(path);
}

}  // namespace

Bundle::Bundle(std::string prefix, const ReadOptions& options)
    : prefix_(std::move(prefix)), options_(options), index_(map_part(prefix_ + ".index", options)) {
  try {
    entries_ = entries_in(index_.view);
    if (protobuf::find_integer(entries_[""], 2) != 0) fail("the checkpoint is big-endian");
  } catch (const protozero::exception&) {
    throw Error("the index of the model's variables is damaged", kSaveAgain, file_location(prefix_ + ".index"));
  }
}

Array Bundle::elements_of(const std::string& key, std::string_view entry, DType dtype, const Ints& shape) {
  const std::int64_t number = protobuf::find_integer(entry, 3), count = protobuf::find_integer(entries_[""], 1);
  const std::string path = fmt::format("{}.data-{:05}-of-{:05}", prefix_, number, count);
  if (!shards_.contains(number)) shards_[number] = map_part(path, options_);
  const Bytes& shard = shards_[number];
  const std::uint64_t offset = protobuf::find_integer(entry, 4), size = protobuf::find_integer(entry, 5);
  if (offset > shard.view.size() || size > shard.view.size() - offset)
    throw Error(fmt::format("the file ends before '{}' does", key), kSaveAgain, file_location(path));
  const Bytes data = shard.part(shard.view.substr(offset, size));
  std::uint32_t stored = 0;
  for (protobuf::Message message(entry); message.next();) {
    if (message.field() == 6) stored = message.fixed32();
  }
  // Strings have their lengths first, then a checksum of those, and then their bytes. A length is summed as a word.
  std::string_view rest = data.view;
  std::vector<std::uint32_t> lengths;
  while (dtype == DType::string && std::ssize(lengths) < element_count(shape)) lengths.push_back(take_varint(rest));
  const std::string_view words(reinterpret_cast<const char*>(lengths.data()), 4 * lengths.size());
  if (stored != (words.empty() ? masked_checksum(rest) : masked_checksum(std::string(words).append(rest)))) {
    throw Error(fmt::format("'{}' fails its checksum, so the file is damaged or from another model", key), kSaveAgain,
                file_location(path));
  }
  if (dtype != DType::string) return array_from_bytes(dtype, shape, data);
  take_bytes(rest, 4);
  return array_from_texts(shape,
                          mapped(lengths, [&](std::uint32_t length) { return std::string(take_bytes(rest, length)); }));
}

std::optional<Array> Bundle::tensor(const std::string& key) try {
  const auto found = entries_.find(key);
  if (found == entries_.end()) {
    throw Error(fmt::format("there is no variable '{}' here, so these are the variables of another model", key),
                kSaveAgain, file_location(prefix_ + ".index"));
  }
  const std::string_view entry = found->second;
  const std::optional<ElementType> type = find_element_type(protobuf::find_integer(entry, 1));
  const DeclaredShape shape = parse_shape(protobuf::find_bytes(entry, 2));
  if (!type || type->is_complex || !shape) return std::nullopt;
  if (!protobuf::all_bytes(entry, 7).empty())
    throw Error(fmt::format("the variable '{}' is saved in partitions", key),
                "freeze the graph, or save it without a partitioner");
  return elements_of(key, entry, type->dtype, *shape);
} catch (const protozero::exception&) {
  throw Error("the index of the model's variables is damaged", kSaveAgain, file_location(prefix_ + ".index"));
}

std::string_view Bundle::text(const std::string& key) {
  const auto found = entries_.find(key);
  if (found == entries_.end()) return {};
  return elements_of(key, found->second, DType::string, {}).text(0);
}

}  // namespace ingot::tensorflow
