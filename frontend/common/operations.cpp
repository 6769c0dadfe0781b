#include "frontend/common/operations.h"

#include <sstream>

#include "compiler/support/mapped.h"
#include "compiler/support/shape_error.h"
#include "compiler/support/text.h"

namespace ingot::reader {

void at_operation(Builder& builder, const Location& location, const std::string& name,
                  const std::function<void()>& build) {
  builder.set_location(location);
  try {
    build();
  } catch (const NeedsInput& need) {
    throw NeedsInput(need.at(location), need.input(), need.need(), need.size());
  } catch (const UnboundedSize&) {
    throw;
  } catch (const MissingOperators&) {
    throw;
  } catch (const Refusal& refusal) {
    throw Refusal(refusal.at(location));
  } catch (const Error& error) {
    if (error.location() && error.location() != location) throw;
    rethrow(error, Error(fmt::format("{}: ", name) + error.message(), error.hint(), location));
  }
}

MissingOperators missing_operators(const std::map<std::string, std::string>& first_uses, const Message& cure) {
  const auto described = mapped(first_uses, [](const auto& use) {
    return use.second.empty() ? use.first : fmt::format("{} (at '{}')", use.first, use.second);
  });
  return MissingOperators(Error(fmt::format("the model needs {} that Ingot does not have: {}",
                                            count_of(std::ssize(described), "operator"), ingot::join(described)),
                                cure));
}

std::vector<std::string> words_of(std::string_view text) {
  std::istringstream stream{std::string(text)};
  return {std::istream_iterator<std::string>(stream), {}};
}

std::vector<std::string> distinct_names(std::vector<std::string> names) {
  std::set<std::string> taken;
  for (std::string& name : names) {
    while (!taken.insert(name).second) name += fmt::format("_{}", taken.size());
  }
  return names;
}

InputDeclaration declare_input(Builder& sizes, const std::string& name, DType dtype, const Ints& shape, bool alone) {
  if (std::ssize(shape) > kLargestRank) fail("the input '{}' has more than {} axes", name, kLargestRank);
  InputDeclaration input{name, {dtype}};
  for (const std::int64_t size : shape) {
    if (size > kLargestSize) fail("the input '{}' cannot have the shape {}", name, to_string(shape));
    const bool is_batch = input.type.shape.empty() && shape.size() > 1 && alone;
    const std::string open = is_batch ? "batch" : fmt::format("{}_{}", name, input.type.rank());
    input.type.shape.push_back(size >= 0 ? Dim(size) : sizes.input_size(open));
  }
  return input;
}

}  // namespace ingot::reader
