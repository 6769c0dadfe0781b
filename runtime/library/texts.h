// The strings of one call: those of its inputs and constants, and those that it makes in the instance's memory for
// them.
#pragma once

#include "../formats/string_handles.h"
#include "../text/text.h"
#include "instance.h"

namespace ingot_runtime {
namespace {

class Texts {
 public:
  explicit Texts(Instance& instance) : instance_(instance), memory_(instance.strings) {}

  Text operator[](uint64_t handle) const {
    if (handle == 0) return {"", 0};
    const auto home = static_cast<StringHome>(handle % 4);
    if (home == StringHome::input) {
      const auto view = element_at<View>(reinterpret_cast<const void*>(static_cast<uintptr_t>(handle)),
                                         0);  // NOLINT(performance-no-int-to-ptr)
      return {view.data, static_cast<Index>(view.size)};
    }
    const char* const record = (home == StringHome::weights ? instance_.weights : memory_.start) + handle / 4;
    return {record + kHead, element_at<uint32_t>(record, 0)};
  }

  template <typename Write>
  uint64_t make(Write write) {
    while (status == kOk) {
      const Index room = memory_.bytes - used_ - kHead;
      Sink sink{room > 0 ? memory_.start + used_ + kHead : nullptr, room};
      write(sink);
      if (sink.size == 0) break;
      if (sink.size > kLongest) status = instance_.fail(kOverCapacity, "a string is longer than ", kLongest, " bytes");
      if (sink.size > room) {
        reserve(1, sink.size);
        continue;
      }
      const auto size = static_cast<uint32_t>(sink.size);
      memcpy(memory_.start + used_, &size, kHead);
      used_ += kHead + sink.size;
      return string_handle(StringHome::instance, used_ - kHead - sink.size);
    }
    return 0;
  }

  // Makes sure of room for `count` more strings of that many bytes in all.
  bool reserve(Index count, Index bytes) {
    const Index needed = used_ + count * kHead + bytes;
    if (status == kOk && needed > memory_.bytes) status = grow(needed);
    return status == kOk;
  }

  __attribute__((cold)) void refuse(Text text, const char* wanted) {
    char shown[48] = {};
    for (Index i = 0; i < smaller(text.size, sizeof shown - 1); ++i) shown[i] = text[i] < ' ' ? '?' : text.data[i];
    if (status == kOk) status = instance_.fail(kBadArgument, "the string '", shown, "' is not ", wanted);
  }

  // From the caller's views to handles. Returns the status.
  int take(const char* name, const void* views, Index count, void* handles) {
    const auto refuse_input = [&](const char* problem) {
      return instance_.fail(kBadArgument, "input '", name, problem);
    };
    if (reinterpret_cast<uintptr_t>(views) % 4 != 0) return refuse_input("' is not aligned");
    for (Index i = 0; i < count; ++i) {
      const auto view = element_at<View>(views, i);
      const uintptr_t offset = reinterpret_cast<uintptr_t>(view.data) - reinterpret_cast<uintptr_t>(memory_.start);
      if (view.size > static_cast<size_t>(kLongest)) return refuse_input("' has a string of 2 GiB or more");
      if (view.size > 0 && view.data == nullptr) return refuse_input("' has a string that is null");
      if (view.size > 0 && offset < static_cast<uintptr_t>(memory_.bytes))
        return refuse_input("' has a string that this instance made, which must be copied first");
      set_element<uint64_t>(as<uint64_t>(handles), i,
                            view.size > 0 ? reinterpret_cast<uintptr_t>(views) + i * sizeof(View) : 0);
    }
    return kOk;
  }

  void give(const void* handles, Index count, void* views) const {
    for (Index i = 0; i < count; ++i) {
      const Text text = (*this)[element_at<uint64_t>(handles, i)];
      set_element(as<View>(views), i, {text.data, static_cast<size_t>(text.size)});
    }
  }

  int status = kOk;  // Of the first failure.

 private:
  struct View {
    const char* data;
    size_t size;
  };
  static constexpr Index kHead = sizeof(uint32_t), kLongest = 0x7fffffff;

  __attribute__((cold)) int grow(Index needed) {
    if (instance_.allocation == nullptr)
      return instance_.fail(kOutOfMemory, "this call's strings need a string_bytes of ", needed, " or more");
    const Index bytes = larger(2 * needed, 4096);
    void* const grown =
        static_cast<Index>(static_cast<size_t>(bytes)) == bytes ? allocate(static_cast<size_t>(bytes)) : nullptr;
    if (grown == nullptr) return instance_.fail(kOutOfMemory, "could not allocate ", bytes, " bytes");
    copy_bytes(grown, memory_.start, used_);
    deallocate(memory_.grown);
    memory_ = {static_cast<char*>(grown), bytes, grown};
    return kOk;
  }

  Instance& instance_;
  Instance::StringMemory& memory_;
  Index used_ = 0;
};

}  // namespace
}  // namespace ingot_runtime
