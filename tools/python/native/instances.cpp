#include "tools/python/native/instances.h"

namespace ingot::python {

Instances::Instances(std::shared_ptr<const LoadedLibrary> library, int threads)
    : library_(std::move(library)), threads_(threads) {
  slots_.push_back(std::make_unique<Slot>(library_, threads_));
}

Instances::Lease::Lease(Instances& instances) {
  for (const std::unique_ptr<Slot>& each : instances.slots_) {
    if (slot == nullptr && (each->users == 0 || instances.library_->info->variable_count > 0)) slot = each.get();
  }
  if (slot == nullptr)
    slot = instances.slots_.emplace_back(std::make_unique<Slot>(instances.library_, instances.threads_)).get();
  ++slot->users;
}

Instances::Lease::~Lease() {
  --slot->users;
  if (printed.empty()) return;
  const nb::error_scope kept;
  PySys_FormatStdout("%U", as_text(printed).ptr());
}

}  // namespace ingot::python
