// The Error that Builder::new_size throws when nothing bounds a size. A front end may know of another cure than --dim.
#pragma once

#include "compiler/support/error.h"

namespace ingot {

class UnboundedSize : public Error {
 public:
  UnboundedSize(const Error& error, std::string size) : Error(error), size_(std::move(size)) {}

  const std::string& size() const { return size_; }  // The name to give to --dim.

 private:
  std::string size_;
};

}  // namespace ingot
