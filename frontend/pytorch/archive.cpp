#include "frontend/pytorch/archive.h"

#include <algorithm>
#include <cstring>

#include "compiler/support/limits.h"

namespace ingot::pytorch {
namespace {

// Parsed JSON takes about ten times the memory of its text.
constexpr std::uint64_t kLargestJson = std::uint64_t{256} << 20;
constexpr const char* kExportAgain = "export the model again with PyTorch 2.9 or later";

void require_modest(const ZipArchive& zip, std::uint64_t file_bytes) {
  std::uint64_t left = file_bytes + kMostImpliedBytes;
  for (const auto& [name, bytes] : zip.members()) {
    if (bytes > left) {
      throw Error(fmt::format("the archive would expand by more than {} MiB", kMostImpliedBytes >> 20),
                  "give it as torch.export.save wrote it, which does not compress");
    }
    if (name.ends_with(".json") && bytes > kLargestJson)
      throw Error(fmt::format("'{}' is larger than {} MiB", name, kLargestJson >> 20), "export the model in parts");
    left -= bytes;
  }
}

// The first program's file: that of torch.export.save, if there are several.
std::string find_program_file(const ZipArchive& zip, const std::string& root) {
  std::string found;
  for (const auto& [name, bytes] : zip.members()) {
    if (name == root + "models/model.json") return name;
    if (found.empty() && name.starts_with(root + "models/") && name.ends_with(".json")) found = name;
  }
  if (!found.empty()) return found;
  throw Error("the archive holds no graph, as when AOTInductor has packaged its compiled code",
              "save the exported program with torch.export.save");
}

Ints examples_of(const std::vector<Size>& sizes) {
  return mapped(sizes, [](const Size& size) { return size.example.value_or(-1); });
}

std::string layout_key(const Payload& payload) {
  if (!payload.meta) return payload.file;
  const TensorMeta& meta = *payload.meta;
  return fmt::format("{} {} {} {} {} {}", payload.file, name_of(meta.dtype), meta.is_complex,
                     meta.offset.example.value_or(-1), to_string(examples_of(meta.sizes)),
                     to_string(examples_of(meta.strides)));
}

}  // namespace

Archive::Archive(const Bytes& file)
    : zip_(file, ".pt2"), most_copied_bytes_(std::ssize(file.view) + kMostImpliedBytes) {
  require_modest(zip_, file.view.size());
  const auto& members = zip_.members();
  const auto has = [&](const std::string& name) {
    return std::ranges::count(members, name, &ZipArchive::Member::name) > 0;
  };
  constexpr std::string_view kFormat = "archive_format";
  const auto format = std::ranges::find_if(members, [&](const auto& member) { return member.name.ends_with(kFormat); });
  if (has("serialized_exported_program.json"))
    throw Error("the archive is from an older PyTorch, which pickles the weights", kExportAgain);
  if (format == members.end() || zip_.read(format->name).view != "pt2")
    throw Error("this zip archive is not an exported program", "write one with torch.export.save");
  const std::string root = format->name.substr(0, format->name.size() - kFormat.size());
  if (zip_.read(root + "archive_version").view != "0")
    throw Error("the archive's layout is newer than version 0, which Ingot reads", "get a newer Ingot");
  if (has(root + "byteorder") && zip_.read(root + "byteorder").view != "little")
    throw Error("the archive was written on a big-endian machine", "export the model on a little-endian one");

  program_file_ = find_program_file(zip_, root);
  const std::string model = stem_of(program_file_);
  for (const char* kind : {"weights", "constants"}) {
    const std::string folder = fmt::format("{}data/{}/", root, kind);
    if (has(folder + model + ".pt"))
      throw Error("the archive is from an older PyTorch, which pickles the weights", kExportAgain);
    for (auto& [name, payload] :
         parse_payloads(zip_.read(fmt::format("{}{}_{}_config.json", folder, model, kind)).view))
      payloads_.emplace(name, Payload{folder + payload.file, std::move(payload.meta)});
  }
}

Program Archive::program() const { return parse_program(zip_.read(program_file_).view); }

const Payload& Archive::payload(const std::string& name) const {
  const auto found = payloads_.find(name);
  if (found == payloads_.end())
    throw Error(fmt::format("the archive lacks the tensor '{}'", name), "export the model again");
  if (found->second.meta) return found->second;
  throw Error(fmt::format("the tensor '{}' is of a subclass, which the archive holds only as a pickle", name),
              "call run_decompositions() on the exported program before saving it");
}

Array Archive::tensor(const std::string& name) {
  const std::string key = layout_key(payload(name));
  const auto found = arrays_.find(key);
  return found != arrays_.end() ? found->second : arrays_[key] = gather(name, payload(name));
}

bool Archive::overlaps_another(const std::string& name) const {
  const Payload& own = payload(name);
  return std::ranges::any_of(payloads_, [&](const auto& entry) {
    return entry.second.file == own.file && layout_key(entry.second) != layout_key(own);
  });
}

Array Archive::gather(const std::string& name, const Payload& payload) {
  const TensorMeta& meta = *payload.meta;
  const Ints sizes = examples_of(meta.sizes), strides = examples_of(meta.strides);
  Ints shape = sizes;
  if (meta.is_complex) shape.push_back(2);
  const std::int64_t count = element_count(sizes), width = size_of(meta.dtype) * (meta.is_complex ? 2 : 1);
  if (count == 0) return {meta.dtype, shape};
  if (!files_.contains(payload.file)) files_[payload.file] = zip_.read(payload.file);
  const Bytes& file = files_[payload.file];
  if (file.view.empty()) {
    throw Error(fmt::format("the archive has no values for '{}', as when a model is on the meta device", name),
                "load the model's weights, and export it again");
  }
  const std::int64_t first = meta.offset.example.value_or(-1);
  Dim last = first;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) last = last + Dim(sizes[axis] - 1) * strides[axis];
  if (first < 0 ||
      std::ranges::any_of(
          strides, [](std::int64_t stride) { return stride < 0; }) ||
      last.value() >= std::ssize(file.view) / width) {
    throw Error(fmt::format("the tensor '{}' does not fit in its file '{}'", name, payload.file),
                "export the model again");
  }
  const char* source = file.view.data() + first * width;
  if (meta.is_contiguous()) return Array::view(meta.dtype, shape, source, file.owner);

  if (count > (most_copied_bytes_ - copied_bytes_) / width) {
    throw Error(fmt::format("the tensors would expand by more than {} MiB", kMostImpliedBytes >> 20),
                "make those that repeat their elements contiguous, and export the model again");
  }
  copied_bytes_ += count * width;
  Array array(meta.dtype, shape);
  Ints position(sizes.size());
  for (std::int64_t i = 0, at = 0; i < count; ++i) {
    std::memcpy(array.mutable_data() + i * width, source + at * width, width);
    for (std::size_t axis = sizes.size(); axis-- > 0;) {
      if (++position[axis] < sizes[axis]) {
        at += strides[axis];
        break;
      }
      at -= (std::exchange(position[axis], 0) - 1) * strides[axis];
    }
  }
  return array;
}

}  // namespace ingot::pytorch
