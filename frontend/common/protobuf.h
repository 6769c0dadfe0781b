// Reads a Protocol Buffers message field by field. Unlike protozero's own reader, it checks each wire type in every
// build. A damaged message throws a protozero::exception, which each format words for itself.
#pragma once

#include <protozero/pbf_reader.hpp>

#include "compiler/ir/type.h"

namespace ingot::protobuf {

class Message {
 public:
  explicit Message(std::string_view bytes) : reader_(bytes.data(), bytes.size()) {}

  // Moves to the next field, past the current one if that was not read.
  bool next() {
    if (unread_) reader_.skip();
    return unread_ = reader_.next();
  }
  unsigned field() const { return reader_.tag(); }

  std::int64_t integer() { return take(Wire::varint).get_int64(); }
  std::uint32_t fixed32() { return take(Wire::fixed32).get_fixed32(); }
  std::string_view bytes() {
    const auto view = take(Wire::length_delimited).get_view();
    return {view.data(), view.size()};
  }

  // A repeated number may come packed or one at a time.
  void append(Ints& values) {
    if (reader_.wire_type() == Wire::varint) return values.push_back(integer());
    for (const std::int64_t value : take(Wire::length_delimited).get_packed_int64()) values.push_back(value);
  }
  void append(std::vector<double>& floats) {
    if (reader_.wire_type() == Wire::fixed32) return floats.push_back(take(Wire::fixed32).get_float());
    for (const float value : take(Wire::length_delimited).get_packed_float()) floats.push_back(value);
  }
  void append_doubles(std::vector<double>& doubles) {
    if (reader_.wire_type() == Wire::fixed64) return doubles.push_back(take(Wire::fixed64).get_double());
    for (const double value : take(Wire::length_delimited).get_packed_double()) doubles.push_back(value);
  }

 private:
  using Wire = protozero::pbf_wire_type;

  protozero::pbf_reader& take(Wire type) {
    if (reader_.wire_type() != type) throw protozero::unknown_pbf_wire_type_exception();
    unread_ = false;
    return reader_;
  }

  protozero::pbf_reader reader_;
  bool unread_ = false;
};

// The first such field. One that is absent is empty, or 0.
inline std::string_view find_bytes(std::string_view bytes, unsigned field) {
  for (Message message(bytes); message.next();) {
    if (message.field() == field) return message.bytes();
  }
  return {};
}

inline std::int64_t find_integer(std::string_view bytes, unsigned field) {
  for (Message message(bytes); message.next();) {
    if (message.field() == field) return message.integer();
  }
  return 0;
}

inline std::vector<std::string_view> all_bytes(std::string_view bytes, unsigned field) {
  std::vector<std::string_view> found;
  for (Message message(bytes); message.next();) {
    if (message.field() == field) found.push_back(message.bytes());
  }
  return found;
}

inline Ints all_integers(std::string_view bytes, unsigned field) {
  Ints found;
  for (Message message(bytes); message.next();) {
    if (message.field() == field) message.append(found);
  }
  return found;
}

}  // namespace ingot::protobuf
