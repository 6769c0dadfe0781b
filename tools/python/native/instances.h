// The instances behind one Python model. Each serves one call at a time.
#pragma once

#include <mutex>

#include "tools/driver/loaded_library.h"
#include "tools/python/native/native.h"

namespace ingot::python {

// Calls of a model with variables take turns on its one instance. Any other model gets an instance for each call that
// is under way, so threads run side by side.
class Instances {
 public:
  Instances(std::shared_ptr<const LoadedLibrary> library, int threads);
  Instances(const Instances&) = delete;
  Instances& operator=(const Instances&) = delete;

  const LoadedLibrary& library() const { return *library_; }

  // Call it with the GIL, which `work` runs without. That gives a status, for which this throws an Error.
  template <typename Work>
  void use(const Work& work) {
    Lease lease(*this);
    const nb::gil_scoped_release release;
    const std::lock_guard lock(lease.slot->mutex);
    const int status = work(lease.slot->instance);
    lease.printed.swap(lease.slot->printed);
    lease.slot->instance.check(status);
  }

 private:
  struct Slot {
    Slot(const std::shared_ptr<const LoadedLibrary>& library, int threads)
        : instance(library, threads, [this](std::string_view text) { printed += text; }) {}

    std::mutex mutex;
    std::string printed;
    LibraryInstance instance;
    int users = 0;  // The GIL guards this, and the list of slots.
  };

  // When it ends, what the graph printed goes to sys.stdout.
  struct Lease {
    explicit Lease(Instances& instances);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    Slot* slot = nullptr;
    std::string printed;
  };

  std::shared_ptr<const LoadedLibrary> library_;
  int threads_;
  std::vector<std::unique_ptr<Slot>> slots_;
};

}  // namespace ingot::python
