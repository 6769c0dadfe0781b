// N_save and N_load, for any target's Instance. Only a library with variables includes this.
#pragma once

#include "../core/core.h"

#if INGOT_FILES
#include "../formats/safetensors.h"
#include "../os/durable_file.h"
#include "../os/memory.h"
#endif

namespace ingot_runtime {
namespace {

// A variable as a checkpoint holds it.
struct CheckpointTensor {
  const char* name;
  const char* dtype;
  const char* shape;  // As a StoredTensor's.
  int variable;
  Index bytes;  // In the file. Fewer than the variable's, if two elements are packed in each.
  // Where the format lacks the element type and a wider one stands in: the byte in the file for each value.
  const char* codes;
  int code_count;
  bool is_optimiser_state;
  bool is_optional;
};

struct CheckpointLayout {
  const char* header;  // All that comes before the data.
  size_t header_bytes;
  size_t checksums_at;              // Their place in the header.
  const CheckpointTensor* tensors;  // One for each variable, in the file's order.
  const char* const* omitted;       // The model's variables that this library lacks, and then a null pointer.
};

#if INGOT_FILES
inline void to_file_form(const CheckpointTensor& tensor, Index elements, char* data) {
  for (Index i = 0; tensor.codes != nullptr && i < elements; ++i)
    data[i] = tensor.codes[data[i] & (tensor.code_count - 1)];
  for (Index i = 0; tensor.bytes < elements && i < tensor.bytes; ++i)
    data[i] = static_cast<char>((data[2 * i] & 15) | (data[2 * i + 1] & 15) << 4);
}

// False if an element is not one of the type's values.
inline bool from_file_form(const CheckpointTensor& tensor, Index elements, char* data) {
  for (Index i = elements - 1; tensor.bytes < elements && i >= 0; --i)
    data[i] = static_cast<char>(data[i / 2] >> i % 2 * 4 & 15);
  for (Index i = 0; tensor.codes != nullptr && i < elements; ++i) {
    const void* const code = memchr(tensor.codes, data[i], static_cast<size_t>(tensor.code_count));
    if (code == nullptr) return false;
    data[i] = static_cast<char>(static_cast<const char*>(code) - tensor.codes);
  }
  // Kernels take a bool to be exactly 0 or 1.
  if (strcmp(tensor.dtype, "BOOL") == 0) {
    for (Index i = 0; i < elements; ++i) data[i] = data[i] != 0 ? 1 : 0;
  }
  return true;
}

template <typename Self>
__attribute__((cold)) inline int save_checkpoint(Self* self, const CheckpointLayout& checkpoint, const char* path) {
  if (self == nullptr || path == nullptr) return refuse(self, kBadArgument, "the path is null");
  const Layout& layout = *self->layout;
  const Pages scratch(layout.variable_bytes);  // Only as much as the largest variable is ever touched.
  if (scratch.data() == nullptr) return self->fail(kOutOfMemory, "there is not enough memory to save the variables");
  DurableFile file(path);
  file.append(checkpoint.header, checkpoint.header_bytes);
  for (int i = 0; i < layout.variable_count && file.failure() == nullptr; ++i) {
    const CheckpointTensor& tensor = checkpoint.tensors[i];
    const VariableSlot& slot = layout.variables[tensor.variable];
    if (const int status = self->transfer(slot.name, scratch.data(), nullptr, static_cast<size_t>(slot.bytes)))
      return status;
    to_file_form(tensor, slot.bytes, scratch.data());
    file.append(scratch.data(), static_cast<size_t>(tensor.bytes));
    const Checksum checksum(tensor.name, scratch.data(), static_cast<size_t>(tensor.bytes));
    file.write_at(checkpoint.checksums_at + static_cast<size_t>(i) * Checksum::kLength, checksum.text,
                  Checksum::kLength);
  }
  return file.commit() ? kOk : self->fail(kFileError, "cannot write the checkpoint: ", file.failure(), ": ", path);
}

// Reads and checks a whole file, with no effect on the instance but its error.
class CheckpointReader {
 public:
  CheckpointReader(Core& self, const CheckpointLayout& checkpoint)
      : self_(self),
        checkpoint_(checkpoint),
        count_(self.layout->variable_count),
        values_(self.layout->variable_bytes),
        places_(count_ * Index{sizeof(Place)}) {}
  CheckpointReader(const CheckpointReader&) = delete;
  CheckpointReader& operator=(const CheckpointReader&) = delete;

  int read(const char* path) {
    const FileFacts facts = file_.open(path) ? file_.facts() : FileFacts{};
    if (!facts.exists) return unreadable(last_failure(), path);
    if (!facts.is_regular) return unreadable("it is not a regular file", path);
    return read(nullptr, static_cast<Index>(facts.bytes));
  }

  // From memory, unless that is null.
  int read(const void* memory, Index file_bytes) {
    if (values_.data() == nullptr || places_.data() == nullptr) return out_of_memory();
    memory_ = static_cast<const char*>(memory);
    file_bytes_ = file_bytes;
    constexpr Index kMostHeaderBytes = 100'000'000;  // The format's own limit.
    Index bytes = 0;
    if (const int status = read_bytes(&bytes, sizeof bytes, 0)) return status;
    if (bytes < 0 || bytes > smaller(kMostHeaderBytes, file_bytes - Index{sizeof bytes}))
      return damaged("its header is too long");
    data_start_ = Index{sizeof bytes} + bytes;
    const Pages text(bytes), room(bytes / SafetensorsHeader::kLeastEntryBytes * Index{sizeof(StoredTensor)});
    if (text.data() == nullptr || room.data() == nullptr) return out_of_memory();
    if (const int status = read_bytes(text.data(), bytes, sizeof bytes)) return status;

    SafetensorsHeader header(text.data(), bytes, at<StoredTensor>(room.data(), 0));
    if (const int status = read_header(header, file_bytes - data_start_)) return status;
    if (const int status = require_tensors()) return status;
    return read_values(header.checksums);
  }

  // Each is by the position among the layout's tensors.
  bool has(int index) const { return place(index).found; }
  const VariableSlot& slot(int index) const { return self_.layout->variables[checkpoint_.tensors[index].variable]; }
  char* value(int index) const { return values_.data() + slot(index).offset; }

 private:
  struct Place {
    bool found;
    Index begin;
    Index end;
  };

  Place& place(int index) const { return at<Place>(places_.data(), 0)[index]; }

  int out_of_memory() { return self_.fail(kOutOfMemory, "there is not enough memory to read the checkpoint"); }
  int unreadable(const char* reason, const char* path) {
    return self_.fail(kFileError, "cannot read the checkpoint: ", reason, ": ", path);
  }
  template <typename... Parts>
  int damaged(Parts... parts) {
    return self_.fail(kDamagedFile, "the checkpoint is not a valid .safetensors file: ", parts...);
  }

  int read_bytes(void* to, Index bytes, Index start) {
    if (bytes > file_bytes_ - start) return damaged("it is cut short");
    if (memory_ != nullptr) return copy_bytes(to, memory_ + start, bytes), kOk;
    for (Index done = 0; done < bytes;) {
      const int64_t count = file_.read_at(start + done, static_cast<char*>(to) + done, bytes - done);
      if (count == 0) return damaged("it is cut short");
      if (count < 0) return self_.fail(kFileError, "cannot read the checkpoint: ", last_failure());
      done += count;
    }
    return kOk;
  }

  int read_values(const char* checksums) {
    const size_t length = strlen(checksums);
    for (int i = 0; i < count_; ++i) {
      if (!has(i)) continue;
      const CheckpointTensor& tensor = checkpoint_.tensors[i];
      if (const int status = read_bytes(value(i), tensor.bytes, data_start_ + place(i).begin)) return status;
      const Checksum checksum(tensor.name, value(i), static_cast<size_t>(tensor.bytes));
      if (!from_file_form(tensor, slot(i).bytes, value(i)))
        return self_.fail(kWrongFile, "the checkpoint's tensor '", tensor.name, "' has a value outside its type");
      if (checksum.contradicts(checksums, length))
        return self_.fail(kDamagedFile, "the checkpoint's tensor '", tensor.name, "' fails its checksum");
    }
    return kOk;
  }

  int read_header(SafetensorsHeader& header, Index data_bytes) {
    const bool parsed = header.parse();
    if (strcmp(header.version, kCheckpointVersion) != 0) {
      return self_.fail(kWrongVersion, "the checkpoint is in version ", header.version,
                        " of its format, and this library reads version ", kCheckpointVersion,
                        ": compile the model with a newer Ingot");
    }
    if (!parsed) return damaged("its header is not a table of tensors");
    Index unclaimed = data_bytes;
    for (const StoredTensor* stored = header.tensors; stored != header.tensors + header.count; ++stored) {
      unclaimed -= stored->end - stored->begin;
      if (stored->end > data_bytes || unclaimed < 0) return damaged("it lacks the data of '", stored->name, "'");
      if (const int status = match(*stored)) return status;
    }
    return unclaimed == 0 ? kOk : damaged("it has bytes that belong to no tensor");
  }

  static bool is_named(const char* name, const char* text, size_t length) {
    return strncmp(name, text, length) == 0 && name[length] == '\0';
  }

  int find(const char* name, size_t length) const {
    int index = count_ - 1;
    while (index >= 0 && !is_named(checkpoint_.tensors[index].name, name, length)) --index;
    return index;
  }

  bool is_omitted(const char* name, size_t length) const {
    const char* const* omitted = checkpoint_.omitted;
    while (*omitted != nullptr && !is_named(*omitted, name, length)) ++omitted;
    return *omitted != nullptr;
  }

  bool may_skip(const char* name) const {
    if (is_random_state(name) || is_omitted(name, strlen(name))) return true;
    const size_t length = parameter_name_length(name, strlen(name));
    return length > 0 && (find(name, length) >= 0 || is_omitted(name, length));
  }

  int match(const StoredTensor& stored) {
    const int index = find(stored.name, strlen(stored.name));
    if (index < 0 && may_skip(stored.name)) return kOk;
    if (index < 0)
      return self_.fail(kWrongFile, "the checkpoint has a tensor '", stored.name, "', which the model does not");
    const CheckpointTensor& tensor = checkpoint_.tensors[index];
    if (strcmp(stored.dtype, tensor.dtype) != 0 || strcmp(stored.shape, tensor.shape) != 0) {
      return self_.fail(kWrongFile, "the checkpoint's tensor '", tensor.name, "' is ", stored.dtype, "[", stored.shape,
                        "], but the model's is ", tensor.dtype, "[", tensor.shape, "]");
    }
    if (has(index)) return damaged("it has '", tensor.name, "' twice");
    if (stored.end - stored.begin != tensor.bytes) return damaged("the data of '", tensor.name, "' has the wrong size");
    for (int i = 0; i < count_; ++i) {
      if (larger(place(i).begin, stored.begin) < smaller(place(i).end, stored.end))
        return damaged("the data of '", tensor.name, "' overlaps another's");
    }
    place(index) = {true, stored.begin, stored.end};
    has_optimiser_state_ = has_optimiser_state_ || tensor.is_optimiser_state;
    return kOk;
  }

  int require_tensors() {
    for (int i = 0; i < count_; ++i) {
      const CheckpointTensor& tensor = checkpoint_.tensors[i];
      if (!has(i) && !tensor.is_optional && (has_optimiser_state_ || !tensor.is_optimiser_state))
        return self_.fail(kWrongFile, "the checkpoint has no tensor '", tensor.name, "'");
    }
    return kOk;
  }

  Core& self_;
  const CheckpointLayout& checkpoint_;
  int count_;
  Pages values_;  // Laid out as the variables are. A mapping of the file could change after it was checked.
  Pages places_;
  File file_;
  const char* memory_ = nullptr;
  Index file_bytes_ = 0;
  Index data_start_ = 0;
  bool has_optimiser_state_ = false;
};

// From a path, or from memory and its length.
template <typename Self, typename Source, typename... Length>
__attribute__((cold)) inline int load_checkpoint(Self* self, const CheckpointLayout& checkpoint, const Source* source,
                                                 Length... bytes) {
  if (self == nullptr || source == nullptr)
    return refuse(self, kBadArgument, sizeof...(bytes) == 0 ? "the path is null" : "the file is null");
  CheckpointReader reader(*self, checkpoint);
  int status = reader.read(source, static_cast<Index>(bytes)...);
  // The message may quote the file, and may be shown on a terminal.
  for (char* c = self->error; status != kOk && *c != '\0'; ++c) {
    if (static_cast<unsigned char>(*c) < ' ' || *c == 0x7f) *c = '?';
  }
  if (status == kOk) status = self->reset(/*all=*/true);  // For the variables that the file may lack.
  for (int i = 0; i < self->layout->variable_count && status == kOk; ++i) {
    const VariableSlot& slot = reader.slot(i);
    if (reader.has(i)) status = self->transfer(slot.name, nullptr, reader.value(i), static_cast<size_t>(slot.bytes));
  }
  return status;
}
#else
inline int save_checkpoint(Core* self, const CheckpointLayout&, const char*) {
  return self != nullptr ? self->fail(kFileError, "this target has no files") : kBadArgument;
}
inline int load_checkpoint(Core* self, const CheckpointLayout& checkpoint, const void*, size_t = 0) {
  return save_checkpoint(self, checkpoint, nullptr);
}
#endif

}  // namespace
}  // namespace ingot_runtime
