// The members of a ZIP archive, as .npz and .pt2 files are.
#pragma once

#include <vector>

#include "frontend/common/files.h"

struct zip;

namespace ingot {

class ZipArchive {
 public:
  struct Member {
    std::string name;
    std::uint64_t bytes;  // Once expanded, as the archive claims.
  };

  // Errors call the file "not a valid `kind` file".
  ZipArchive(Bytes file, std::string kind);

  const std::vector<Member>& members() const { return members_; }  // In the file's order.
  Bytes read(const std::string& name) const;                       // Checks its length and its checksum.

 private:
  [[noreturn]] void refuse(std::string_view cause) const;

  Bytes file_;
  std::string kind_;
  std::shared_ptr<zip> archive_;
  std::vector<Member> members_;
};

}  // namespace ingot
