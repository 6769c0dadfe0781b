// NumPy's .npy format, versions 1 to 3, for a standalone program. No library includes this.
#pragma once

#include "array.h"

namespace ingot_runtime {
namespace {

constexpr char kNpyMagic[] = "\x93NUMPY";

class NpyReader {
 public:
  explicit NpyReader(const char* path) : path_(path), file_(open_stream(path, /*to_write=*/false)) {
    if (file_ == nullptr) quit(kFailed, "cannot read '%s': %s", path, strerror(errno));
  }
  NpyReader(const NpyReader&) = delete;
  NpyReader& operator=(const NpyReader&) = delete;
  ~NpyReader() { fclose(file_); }

  void read(Array& array) {
    read_header();
    const bool big_endian = parse_element_type(array);
    parse_shape(array);
    read_data(array);
    if (array.type == &code_points_) decode_strings(array);
    if (big_endian) swap_bytes(array);
    if (strncmp(value_of("fortran_order"), "True", 4) == 0) from_column_major(array);
    // NumPy takes any byte but 0 as true, and the kernels only 1.
    if (array.type == element_type("bool")) {
      for (size_t i = 0, count = array.count(); i < count; ++i) array.data[i] = array.data[i] != 0 ? 1 : 0;
    }
  }

 private:
  [[noreturn]] void refuse(const char* problem) const {
    quit(kFailed, "'%s' is not a valid .npy file: %s", path_, problem);
  }

  bool take(void* to, size_t bytes) {
    if (fread(to, 1, bytes, file_) == bytes) return true;
    if (ferror(file_) != 0) quit(kFailed, "cannot read '%s': %s", path_, strerror(errno));
    return false;
  }

  void read_header() {
    constexpr uint32_t kLongestHeader = 1 << 20;
    unsigned char start[8];
    const bool has_start = take(start, sizeof start);
    if (has_start && memcmp(start, "PK\3\4", 4) == 0) refuse("it is a .npz archive, so unzip it first");
    if (!has_start || memcmp(start, kNpyMagic, 6) != 0) refuse("it does not start as one");
    if (start[6] < 1 || start[6] > 3) refuse("its version is unknown");
    uint32_t size = 0;
    if (!take(&size, start[6] == 1 ? 2 : 4)) refuse("the header is cut short");
    if (size > kLongestHeader) refuse("the header is too long");
    header_.reset(size);
    if (!take(header_.data(), size)) refuse("the header is cut short");
  }

  // The header is a Python dictionary. This gives the text from the start of a key's value onwards.
  const char* value_of(const char* key) const {
    const char* at = strstr(header_.data(), key);
    const char* colon = at != nullptr ? strchr(at, ':') : nullptr;
    if (colon == nullptr) quit(kFailed, "'%s' is not a valid .npy file: the header has no '%s'", path_, key);
    return skip_spaces(colon + 1);
  }

  // Returns whether it is big-endian.
  bool parse_element_type(Array& array) {
    const char* value = value_of("descr");
    const char* end = *value == '\'' || *value == '"' ? strchr(value + 1, *value) : nullptr;
    if (end == nullptr) quit(kFailed, "'%s' has a structured element type; save one plain numeric array", path_);
    const char* code = value + 1 + strspn(value + 1, "<>|=");
    const auto length = static_cast<size_t>(end - code);
    // Raw bytes do not say which storage type they are, so they are taken as the one that is expected.
    const bool raw = length == 2 && strncmp(code, "V1", 2) == 0;
    if (raw && strcmp(array.type->npy_code, "V1") == 0) return false;
    if (strncmp(code, "f1", 2) == 0 && length == 2) {
      array.type = element_type("f8e5m2");
      return false;
    }
    if (uint16_t width = 0; *code == 'U' && value[1] != '>' && parse_element<uint16_t>(code + 1, &width) == end) {
      code_points_.bytes = size_t{4} * (width > 0 ? width : 1);
      array.type = &code_points_;
      return false;
    }
    for (const ElementType& type : kElementTypes) {
      if (type.show == show_string) continue;
      if (raw || strlen(type.npy_code) != length || strncmp(type.npy_code, code, length) != 0) continue;
      array.type = &type;
      return value[1] == '>';
    }
    quit(kFailed, "'%s' has NumPy's element type %.*s, which is not supported; convert it with astype", path_,
         static_cast<int>(end + 1 - value), value);
  }

  void parse_shape(Array& array) const {
    const char* at = value_of("shape");
    if (*at++ != '(') refuse("the shape is not a tuple");
    // Python 2 wrote an L after each size.
    for (array.rank = 0; *(at += strspn(at, ", L")) != ')';) {
      if (*at < '0' || *at > '9' || array.rank == kMostAxes) refuse("the shape is not a tuple of sizes");
      at = parse_element<int64_t>(at, &array.shape[array.rank++]);
      if (at == nullptr) refuse("a size is too large");
    }
  }

  void read_data(Array& array) {
    // A header may claim more than there is memory for. A pipe has no size to compare it with.
    const FileFacts facts = facts_of(path_);
    bool whole = !facts.is_regular || array.bytes() <= facts.bytes;
    if (whole) array.data.reset(array.bytes());
    whole = whole && take(array.data.data(), array.bytes());
    if (!whole || fgetc(file_) != EOF) {
      quit(kFailed, "'%s' is %s: %s takes %llu bytes", path_, whole ? "too long" : "cut short",
           array.describe().characters, static_cast<unsigned long long>(array.bytes()));
    }
  }

  static void decode_strings(Array& array) {
    const size_t width = array.type->bytes;
    char* const room = lasting_bytes(array.bytes());
    const Buffer<Text> texts(array.count());
    for (size_t i = 0, count = array.count(); i < count; ++i)
      texts[i] = from_code_points(&array.data[i * width], static_cast<Index>(width / 4), room + i * width);
    array.type = element_type("str");
    array.data.reset(array.bytes());
    memcpy(array.data.data(), texts.data(), array.bytes());
  }

  static void swap_bytes(Array& array) {
    const size_t width = array.type->bytes;
    for (char *element = array.data.data(), *end = element + array.bytes(); element < end; element += width) {
      for (size_t i = 0; i < width / 2; ++i) {
        const char byte = element[i];
        element[i] = element[width - 1 - i];
        element[width - 1 - i] = byte;
      }
    }
  }

  static void from_column_major(Array& array) {
    const size_t width = array.type->bytes;
    const Buffer<char> stored(array.bytes());
    memcpy(stored.data(), array.data.data(), array.bytes());
    for (size_t from = 0, count = array.count(); from < count; ++from) {
      size_t rest = from, to = 0;
      for (int axis = 0; axis < array.rank; ++axis) {
        const auto size = static_cast<size_t>(array.shape[axis]);
        to = to * size + rest % size;
        rest /= size;
      }
      memcpy(&array.data[to * width], &stored[from * width], width);
    }
  }

  const char* path_;
  FILE* file_;
  Buffer<char> header_;
  ElementType code_points_{"str", "U", 0, nullptr, nullptr};
};

// `array.type` starts as the type that is expected.
inline void read_npy(const char* path, Array& array) { NpyReader(path).read(array); }

// A file that is already at `path` stays whole until the new one is.
inline void write_plain_npy(const char* path, const Array& array) {
  Phrase header;
  header.append("{'descr': '%c%s', 'fortran_order': False, 'shape': (", array.type->bytes == 1 ? '|' : '<',
                array.type->npy_code);
  for (int axis = 0; axis < array.rank; ++axis)
    header.append("%s%lld", axis > 0 ? ", " : "", static_cast<long long>(array.shape[axis]));
  header.append("%s), }", array.rank == 1 ? "," : "");
  // The format wants the data at a multiple of 64 bytes. Ten come before the header, and a newline ends it.
  header.append("%*s\n", static_cast<int>(63 - (10 + strlen(header.characters)) % 64), "");
  const auto size = static_cast<int>(strlen(header.characters));

  const size_t room = strlen(path) + sizeof ".partial";
  const Buffer<char> partial(room);
  snprintf(partial.data(), room, "%s.partial", path);
  FILE* file = open_stream(partial.data(), /*to_write=*/true);
  if (file == nullptr) quit(kFailed, "cannot write '%s': %s", path, strerror(errno));
  const bool written = fprintf(file, "%s%c%c%c%c%s", kNpyMagic, 1, 0, size % 256, size / 256, header.characters) > 0 &&
                       fwrite(array.data.data(), 1, array.bytes(), file) == array.bytes();
  const bool is_whole = fclose(file) == 0 && written;
  if (is_whole && replace_file(partial.data(), path)) return;
  const char* const cause = is_whole ? last_failure() : strerror(errno);
  remove_file(partial.data());
  quit(kFailed, "cannot write '%s': %s", path, cause);
}

inline void write_npy(const char* path, const Array& array) {
  if (array.type != element_type("str")) return write_plain_npy(path, array);
  const auto text = [&](size_t index) { return element_at<Text>(array.data.data(), static_cast<Index>(index)); };
  size_t width = 1;
  for (size_t i = 0, count = array.count(); i < count; ++i) {
    if (const size_t length = to_code_points(text(i), nullptr); length > width) width = length;
  }
  Phrase code;
  code.append("U%.0f", 1.0 * width);
  const ElementType type{"str", code.characters, 4 * width, nullptr, nullptr};
  Array wide;
  wide.type = &type;
  wide.rank = array.rank;
  memcpy(wide.shape, array.shape, sizeof wide.shape);
  wide.data.reset(wide.bytes());
  for (size_t i = 0, count = array.count(); i < count; ++i)
    to_code_points(text(i), reinterpret_cast<int32_t*>(wide.data.data()) + i * width);
  write_plain_npy(path, wide);
}

}  // namespace
}  // namespace ingot_runtime
