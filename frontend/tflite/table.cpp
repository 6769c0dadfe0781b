#include "frontend/tflite/table.h"

#include <flatbuffers/flatbuffers.h>

namespace ingot::tflite {
namespace {

void require_sound(bool is_sound) {
  if (!is_sound) fail_on_damage("a part of it lies outside the file");
}

const flatbuffers::Table& flat_table(const std::uint8_t* start) {
  return *reinterpret_cast<const flatbuffers::Table*>(start);
}

flatbuffers::voffset_t slot_of(int field) {
  return flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(field));
}

}  // namespace

struct Table::File {
  Bytes bytes;
  // Many tables may point to one long list, so a small file could otherwise be copied out without end.
  std::size_t allowance = 16 * bytes.view.size() + (std::size_t{64} << 20);

  const std::uint8_t* start() const { return reinterpret_cast<const std::uint8_t*>(bytes.view.data()); }
  // In a file of over 2 GB, the tables come first and the weights after them.
  flatbuffers::Verifier verifier() const {
    return {start(), std::min<std::size_t>(bytes.view.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1)};
  }
};

void fail_on_damage(const std::string& what) {
  throw Error("the model is cut short or damaged: " + what, "convert or fetch it again");
}

Table::Table(std::shared_ptr<File> file, const std::uint8_t* start) : file_(std::move(file)), start_(start) {
  require_sound(file_->verifier().VerifyTableStart(start_));
}

Table Table::root_of(const Bytes& file) {
  const auto shared = std::make_shared<File>(File{file});
  const flatbuffers::uoffset_t offset = shared->verifier().VerifyOffset(0);
  require_sound(offset != 0);
  return {shared, shared->start() + offset};
}

bool Table::has(int field) const { return start_ != nullptr && flat_table(start_).CheckField(slot_of(field)); }

const void* Table::scalar_at(int field, std::size_t size) const {
  if (!has(field)) return nullptr;
  const std::uint8_t* place = flat_table(start_).GetAddressOf(slot_of(field));
  require_sound(file_->verifier().Verify(static_cast<std::size_t>(place - file_->start()), size));
  return place;
}

const std::uint8_t* Table::target_of(int field) const {
  if (!has(field)) return nullptr;
  require_sound(flat_table(start_).VerifyOffset(file_->verifier(), slot_of(field)));
  return flat_table(start_).GetPointer<const std::uint8_t*>(slot_of(field));
}

void Table::spend(std::size_t bytes) const {
  if (bytes == 0) return;
  if (bytes > file_->allowance) fail_on_damage("it describes far more than it holds");
  file_->allowance -= bytes;
}

std::string_view Table::bytes(int field, std::size_t element_size) const {
  const std::uint8_t* list = target_of(field);
  if (list == nullptr) return {};
  require_sound(file_->verifier().VerifyVectorOrString(list, element_size));
  return {reinterpret_cast<const char*>(list) + sizeof(flatbuffers::uoffset_t),
          flatbuffers::ReadScalar<flatbuffers::uoffset_t>(list) * element_size};
}

std::string Table::text(int field) const {
  const std::string_view stored = bytes(field);
  spend(stored.size());
  return std::string(stored);
}

Table Table::table(int field) const {
  const std::uint8_t* target = target_of(field);
  return target != nullptr ? Table(file_, target) : Table();
}

std::vector<Table> Table::tables(int field) const {
  constexpr std::size_t kStep = sizeof(flatbuffers::uoffset_t), kCostOfTable = 128;
  const std::string_view offsets = bytes(field, kStep);
  spend(offsets.size() / kStep * kCostOfTable);
  std::vector<Table> found;
  for (std::size_t i = 0; i < offsets.size(); i += kStep) {
    const auto* place = reinterpret_cast<const std::uint8_t*>(offsets.data()) + i;
    const flatbuffers::uoffset_t offset = file_->verifier().VerifyOffset(place, 0);
    require_sound(offset != 0);
    found.push_back(Table(file_, place + offset));
  }
  return found;
}

}  // namespace ingot::tflite
