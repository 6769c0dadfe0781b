#include "frontend/cpp/eager/host_state.h"

#include <algorithm>

namespace ingot::v1::detail {
namespace {

[[noreturn]] void refuse_state() {
  throw core::Error("a tensor from outside the traced function is both read and assigned, and a graph would forget it",
                    "keep state from call to call in an ingot::Variable");
}

}  // namespace

void HostState::note_read(const Content& content) {
  if (replaced_.contains(content)) refuse_state();
  read_.insert(content);
}

void HostState::note_assignment(const Tensor& older, const Tensor& value) {
  const Content& before = Access::pointer(older);
  if (before == Access::pointer(value)) return;
  // A first value that is known is the same for every call.
  if (before ? read_.contains(before) : value.is_traced() && was_found_lacking(older, 0)) refuse_state();
  if (before && before->array) replaced_.insert(before);
}

bool HostState::was_found_lacking(const Tensor& tensor, std::size_t since) const {
  return std::ranges::count(std::span(lacks_).subspan(since), Access::identity(tensor)) > 0;
}

}  // namespace ingot::v1::detail
