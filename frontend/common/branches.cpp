#include "frontend/common/branches.h"

#include "compiler/interpreter/interpreter.h"
#include "frontend/common/forms.h"

namespace ingot::reader {
namespace {

// Reading the rest of a graph twice may double its code, so a budget allows only a few of those.
constexpr int kCostOfReadingTwice = 64;

struct Branch {
  Block block;  // Its results are not yet set.
  Data results;
};

// A branch, or the type error that building it gave.
std::variant<Branch, Error> try_branch(Builder& builder, const std::function<Data()>& read) {
  try {
    Branch branch;
    branch.block = builder.region([&] {
      branch.results = read();
      return Values();
    });
    return branch;
  } catch (const NeedsInput&) {
    throw;
  } catch (const Refusal&) {
    throw;
  } catch (const UnboundedSize&) {
    throw;
  } catch (const Error& error) {
    return error;
  }
}

Error ranks_differ(const Type& first, const Type& second) {
  return Error(fmt::format("If gives {} or {}, so its condition must be known when compiling", to_string(first),
                           to_string(second)));
}

// Fails the call that takes a branch which cannot be typed.
void rule_out(Context& context, Value condition, bool is_then, const Error& error) {
  Builder& builder = context.builder;
  const std::string message =
      fmt::format("the {} branch of If cannot run at these sizes: at '{}': ", is_then ? "then" : "else",
                  brief(error.location())) +
      error.message().text();
  context.warn(message, "a call that takes it will fail");
  builder.add_node(op::Assert{message}, {is_then ? builder.map(Fn::logical_not, {condition}) : condition});
}

Data join_branches(Context& context, Value condition, Branch then_branch, Branch else_branch) {
  Builder& builder = context.builder;
  if (then_branch.results.size() != else_branch.results.size())
    fail("the branches give {} and {} values", then_branch.results.size(), else_branch.results.size());
  InnerSizes inner;
  inner.note(then_branch.block);
  inner.note(else_branch.block);
  std::vector<Form> forms;
  forms.reserve(then_branch.results.size());
  for (std::size_t i = 0; i < then_branch.results.size(); ++i)
    forms.push_back(join(form_of(then_branch.results[i]), form_of(else_branch.results[i]), inner));
  const auto finish = [&](Branch& branch) {
    return builder.region([&] {
      builder.close({});
      builder.open(std::move(branch.block));
      Values tensors;
      for (std::size_t i = 0; i < forms.size(); ++i) spread(builder, branch.results[i], forms[i], tensors);
      return tensors;
    });
  };
  Block then_block = finish(then_branch);
  Block else_block = finish(else_branch);
  for (std::size_t i = 0; i < then_block.results.size(); ++i) {
    const Type& first = then_block.results[i].type();
    const Type& second = else_block.results[i].type();
    if (first.rank() != second.rank()) context.blame({condition}, ranks_differ(first, second).at(builder.location()));
  }
  const Values tensors = builder.if_else(condition, std::move(then_block), std::move(else_block));
  std::span<const Value> rest = tensors;
  return assemble(forms, rest);
}

}  // namespace

std::variant<Data, Fork> if_else(Context& context, Value condition, const ReadBranch& read) {
  if (const auto known = evaluate_constant(condition)) return read(known->integer(0) != 0);
  auto then_branch = try_branch(context.builder, [&] { return read(true); });
  auto else_branch = try_branch(context.builder, [&] { return read(false); });
  const Error* then_error = std::get_if<Error>(&then_branch);
  const Error* else_error = std::get_if<Error>(&else_branch);
  if (then_error && else_error) throw Error(*then_error);
  if (const Error* error = then_error ? then_error : else_error) {
    rule_out(context, condition, then_error != nullptr, *error);
    return read(then_error == nullptr);
  }

  const Data& first = std::get<Branch>(then_branch).results;
  const Data& second = std::get<Branch>(else_branch).results;
  for (std::size_t i = 0; i < first.size() && first.size() == second.size(); ++i) {
    if (!first[i].is_tensor() || !second[i].is_tensor() || first[i].tensor.rank() == second[i].tensor.rank()) continue;
    return Fork{condition, first[i].tensor.type(), second[i].tensor.type()};
  }
  return join_branches(context, condition, std::get<Branch>(std::move(then_branch)),
                       std::get<Branch>(std::move(else_branch)));
}

Data follow(Context& context, const Fork& fork, const ReadBranch& read) {
  Builder& builder = context.builder;
  const Location location = builder.location();
  const auto give_up = [&] {
    context.blame({fork.condition}, ranks_differ(fork.then_type, fork.else_type).at(location));
  };
  const auto attempt = [&](bool is_then, int cost) {
    context.fork_budget -= cost;
    if (context.fork_budget < 0) give_up();
    auto branch = try_branch(builder, [&] { return read(is_then); });
    builder.set_location(location);
    return branch;
  };
  // The higher rank is nearly always the one that cannot go on, and then the rest is read only once.
  const bool then_first = fork.then_type.rank() > fork.else_type.rank();
  std::vector<Branch> branches;
  for (const bool is_then : {then_first, !then_first}) {
    std::variant<Branch, Error> branch;
    try {
      branch = attempt(is_then, branches.empty() ? 1 : kCostOfReadingTwice);
    } catch (const Refusal&) {
      // What is refused may be met only after a branch that the model's inputs never take.
      give_up();
    }
    if (const Error* error = std::get_if<Error>(&branch)) {
      rule_out(context, fork.condition, is_then, *error);
      return read(!is_then);
    }
    branches.insert(is_then ? branches.begin() : branches.end(), std::get<Branch>(std::move(branch)));
  }
  return join_branches(context, fork.condition, std::move(branches[0]), std::move(branches[1]));
}

}  // namespace ingot::reader
