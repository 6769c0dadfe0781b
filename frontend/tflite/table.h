// A FlatBuffers table whose fields are read by number. The library's verifier checks each before it is read, so a
// damaged file is an Error wherever the damage lies.
#pragma once

#include <cstring>
#include <optional>

#include "compiler/ir/type.h"
#include "frontend/common/files.h"

namespace ingot::tflite {

[[noreturn]] void fail_on_damage(const std::string& what);

class Table {
 public:
  Table() = default;  // One that is left out, in which every field has its default.
  static Table root_of(const Bytes& file);

  explicit operator bool() const { return start_ != nullptr; }

  // T is the field's type in the schema. Enumerations are bytes unless the schema says otherwise.
  template <typename T>
  T scalar(int field, T fallback = {}) const {
    if (const void* place = scalar_at(field, sizeof(T))) std::memcpy(&fallback, place, sizeof(T));
    return fallback;
  }
  bool flag(int field, bool fallback = false) const { return scalar<std::uint8_t>(field, fallback ? 1 : 0) != 0; }
  int byte(int field, std::int8_t fallback = 0) const { return scalar<std::int8_t>(field, fallback); }
  std::int64_t integer(int field, std::int32_t fallback = 0) const { return scalar<std::int32_t>(field, fallback); }
  float real(int field) const { return scalar<float>(field); }

  template <typename T>
  std::vector<T> list(int field) const {
    const std::string_view stored = bytes(field, sizeof(T));
    spend(stored.size());
    std::vector<T> items(stored.size() / sizeof(T));
    if (!items.empty()) std::memcpy(items.data(), stored.data(), stored.size());
    return items;
  }
  template <typename T = std::int32_t>
  Ints integers(int field) const {
    const std::vector<T> items = list<T>(field);
    return {items.begin(), items.end()};
  }
  std::string text(int field) const;
  std::string_view bytes(int field, std::size_t element_size = 1) const;  // In place, in the file.

  bool has(int field) const;
  Table table(int field) const;
  std::vector<Table> tables(int field) const;

 private:
  struct File;

  Table(std::shared_ptr<File> file, const std::uint8_t* start);
  const void* scalar_at(int field, std::size_t size) const;
  const std::uint8_t* target_of(int field) const;
  void spend(std::size_t bytes) const;

  std::shared_ptr<File> file_;
  const std::uint8_t* start_ = nullptr;
};

}  // namespace ingot::tflite
