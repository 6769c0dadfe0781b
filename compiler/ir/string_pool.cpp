#include "compiler/ir/string_pool.h"

#include <deque>
#include <mutex>
#include <string>
#include <unordered_map>

namespace ingot {
namespace {

struct StringPool {
  std::mutex mutex;
  std::deque<std::string> strings = {""};
  std::unordered_map<std::string_view, std::uint64_t> numbers = {{"", 0}};
};

StringPool& string_pool() {
  static StringPool pool;
  return pool;
}

}  // namespace

std::uint64_t intern(std::string_view text) {
  StringPool& pool = string_pool();
  const std::lock_guard lock(pool.mutex);
  if (const auto found = pool.numbers.find(text); found != pool.numbers.end()) return found->second;
  const std::uint64_t number = pool.strings.size();
  pool.numbers.emplace(pool.strings.emplace_back(text), number);
  return number;
}

std::string_view interned(std::uint64_t number) {
  StringPool& pool = string_pool();
  const std::lock_guard lock(pool.mutex);
  return pool.strings.at(number);
}

}  // namespace ingot
