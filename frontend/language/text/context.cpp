#include "frontend/language/text/context.h"

#include "compiler/support/shape_error.h"

namespace ingot::text {

void Context::refuse(Position position, Message message, Message hint) const {
  frame->unit.source.refuse(position, std::move(message), std::move(hint));
}

int Context::deeper(int depth, int limit, Position position) const {
  // Calls are inlined, so a few lines can ask for more nodes than any machine holds.
  constexpr std::int64_t kMostWork = 5'000'000;
  if (depth >= limit) {
    refuse(position, "blocks, calls and expressions nest too deeply here",
           "flatten the graph; what follows a `break` or `continue` counts as one more block");
  }
  if (++reading.work > kMostWork + static_cast<std::int64_t>(frame->unit.source.text().size())) {
    refuse(position, "the graph is too large once its calls are inlined", "use a loop in place of repeated calls");
  }
  return depth + 1;
}

// An error with no place of its own belongs to whatever was being built.
void Context::placing_errors(const std::function<void()>& action) const {
  try {
    action();
  } catch (const Error& error) {
    if (error.location()) throw;
    if (dynamic_cast<const Mistake*>(&error) != nullptr)
      throw Mistake(error.message(), error.hint(), builder.location());
    rethrow(error, error.at(builder.location()));
  }
}

// Opens the block again, or a new one, and closes it whatever happens.
Block Context::within(Block block, const std::function<Values()>& build) const {
  builder.open(std::move(block));
  Values results;
  try {
    results = build();
  } catch (...) {
    builder.close({});
    throw;
  }
  return builder.close(std::move(results));
}

}  // namespace ingot::text
