// The tensors that a trace finds on the host. A graph takes their elements as constants, so one that the function both
// reads and assigns would carry state from call to call eagerly, and not when compiled.
#pragma once

#include <set>

#include "frontend/cpp/eager/data.h"

namespace ingot::v1::detail {

// Each `note` throws an Error once that has happened, in whichever order.
class HostState {
 public:
  void note_read(const Content& content);
  void note_assignment(const Tensor& older, const Tensor& value);
  // has_value() has said no.
  void note_lack(const Tensor& tensor) { lacks_.push_back(Access::identity(tensor)); }

  std::size_t lack_count() const { return lacks_.size(); }
  bool was_found_lacking(const Tensor& tensor, std::size_t since) const;

 private:
  std::set<Content> read_, replaced_;
  std::vector<std::uint64_t> lacks_;
};

}  // namespace ingot::v1::detail
