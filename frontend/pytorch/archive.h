// The files in a .pt2 archive, as torch/export/pt2_archive lays them out.
#pragma once

#include "compiler/ir/array.h"
#include "frontend/arrays/zip.h"
#include "frontend/pytorch/program.h"

namespace ingot::pytorch {

class Archive {
 public:
  // Throws an Error, which says what to do, for any other file, another version, or one that would expand too far.
  explicit Archive(const Bytes& file);

  Program program() const;

  // A parameter, a buffer or a constant, in row-major order. Tensors that are tied give the same array.
  Array tensor(const std::string& name);
  bool overlaps_another(const std::string& name) const;  // Whether a tensor that is not the same shares its file.

 private:
  const Payload& payload(const std::string& name) const;
  Array gather(const std::string& name, const Payload& payload);

  ZipArchive zip_;
  std::string program_file_;
  std::map<std::string, Payload> payloads_;
  std::map<std::string, Bytes> files_;
  std::map<std::string, Array> arrays_;  // By their file and layout.
  std::int64_t copied_bytes_ = 0, most_copied_bytes_;
};

}  // namespace ingot::pytorch
