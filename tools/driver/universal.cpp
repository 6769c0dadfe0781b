#include "tools/driver/universal.h"

#include <cstdint>
#include <limits>
#include <ostream>

#include "frontend/common/files.h"

namespace ingot {

// The layout and the numbers are those of <mach-o/fat.h> and <mach/machine.h>.
void write_universal(const std::string& path, std::string_view x86_64, std::string_view arm64) {
  constexpr std::uint64_t kMagic = 0xcafebabe, kX86 = 0x01000007, kAnyX86 = 3, kArm = 0x0100000c, kAnyArm = 0;
  constexpr std::uint64_t kPageBits = 14, kPage = 1 << kPageBits;
  const std::uint64_t first = kPage, second = (first + x86_64.size() + kPage - 1) / kPage * kPage;
  if (second + arm64.size() > std::numeric_limits<std::uint32_t>::max())
    throw Error("a universal file cannot hold 4 GiB", "use " + option(Option::weights, {}, "external"));
  std::string header;
  for (const std::uint64_t word : std::initializer_list<std::uint64_t>{
           kMagic, 2, kX86, kAnyX86, first, x86_64.size(), kPageBits, kArm, kAnyArm, second, arm64.size(), kPageBits}) {
    for (int shift = 24; shift >= 0; shift -= 8) header += static_cast<char>(word >> shift);
  }
  header.resize(first);
  write_file(path, [&](std::ostream& out) {
    out << header << x86_64 << std::string(second - first - x86_64.size(), '\0') << arm64;
  });
}

}  // namespace ingot
