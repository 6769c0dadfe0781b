// Chooses which loops run on vectors, by a rough count of instructions. Any loop of a nest may be the one: a pool's
// channels outside its window, or a softmax's row inside its batch.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "codegen/cpu/schedule.h"
#include "compiler/primitives/scalar.h"

namespace ingot::codegen {
namespace {

using Kind = Statement::Kind;
using Names = std::set<std::string>;

constexpr double kTypicalLanes = 8;
constexpr double kTypicalOpenLength = 64;
// Of a vector that is loaded or stored an element at a time, and of one that is stored as part of a transposed square.
constexpr double kStridedCost = 1.5 * kTypicalLanes;
constexpr double kTransposedCost = 5;

double typical_length(const Statement& loop) {
  const Dim length = loop.end - loop.begin;
  if (length.is_constant()) return static_cast<double>(std::max<std::int64_t>(length.value(), 0));
  return std::min(kTypicalOpenLength, static_cast<double>(loop.symbol.high()) + 1);
}

// No processor does this on vectors.
bool divides_integers(const Statement& call) {
  const std::string& function = call.function;
  const bool divides = function.ends_with("_divide") || function == "remainder" || function == "fmod";
  return divides && is_integer(call.dtype) && !std::holds_alternative<Array>(call.operands[1].content);
}

// Marks what varies across the lanes of one loop, and counts the cost of a step of it.
class Widening {
 public:
  explicit Widening(const Dim& counter) : counter_(name_of(counter)) {}

  // Nothing if the body cannot run on vectors.
  std::optional<double> widen(Statements& body) {
    double total = 0;
    for (Statement& statement : body) {
      const std::optional<double> cost = widen(statement);
      if (!cost) return std::nullopt;
      total += *cost;
    }
    return total;
  }

  Names outer_accumulators;  // Those that the loop adds to from outside, whose lanes must be joined afterwards.

 private:
  // Whether the widened loop loads whole vectors and stores one a step, with the steps together and the lanes apart.
  bool stores_transposed(const Statement& loop) const {
    if (loop.ordered || loop.begin != 0 || loop.body.empty() || typical_length(loop) < 2) return false;
    const Statement& store = loop.body.back();
    if (store.kind != Kind::store || size_of(store.dtype) != 4 ||
        linear_coefficient(store.index, name_of(loop.symbol)) != Dim(1))
      return false;
    const Dim stride = *linear_coefficient(store.index, counter_);
    return stride.high() > 1 && !mentions(stride, name_of(loop.symbol)) &&
           std::all_of(loop.body.begin(), loop.body.end() - 1, [&](const Statement& statement) {
             return statement.kind == Kind::call ||
                    (statement.kind == Kind::load && linear_coefficient(statement.index, counter_)->high() <= 1);
           });
  }

  std::optional<double> widen(Statement& statement) {
    if (mentions(statement.begin, counter_) || mentions(statement.end, counter_)) return std::nullopt;
    for (Operand& operand : statement.operands) {
      if (const auto* name = std::get_if<std::string>(&operand.content)) operand.vector = vectors_.contains(*name);
      if (const auto* index = std::get_if<Dim>(&operand.content)) {
        if (!linear_coefficient(*index, counter_)) return std::nullopt;
        operand.vector = mentions(*index, counter_);
      }
      statement.vector = statement.vector || operand.vector;
    }
    double cost = statement_cost(statement);
    switch (statement.kind) {
      case Kind::loop: {
        const std::optional<double> body = widen(statement.body);
        if (!body) return std::nullopt;
        if (!stores_transposed(statement)) return typical_length(statement) * (*body + 1);
        statement.schedule = Statement::Schedule::transposed;
        return typical_length(statement) * (*body + 1 - kStridedCost + kTransposedCost);
      }
      case Kind::load:
      case Kind::store: {
        const std::optional<Dim> stride = linear_coefficient(statement.index, counter_);
        if (!stride || (*stride == 0 && statement.kind == Kind::store)) return std::nullopt;
        statement.vector = *stride != 0;
        const bool broadcasts = stride->low() >= -1 && stride->high() <= 1 && !stride->is_constant();
        if (statement.vector && *stride != 1) cost *= broadcasts ? 2 : kStridedCost;
        break;
      }
      case Kind::accumulate:
        if (!vectors_.contains(statement.name)) outer_accumulators.insert(statement.name);
        statement.vector = true;
        return cost;
      case Kind::declare:
        statement.vector = true;
        break;
      case Kind::call:
        if (statement.vector && divides_integers(statement)) cost *= kTypicalLanes;
        break;
      case Kind::finish:
        break;
      default:
        return statement.vector || statement.kind != Kind::lookup ? std::nullopt : std::optional(cost);
    }
    if (!statement.vector) return cost;
    vectors_.insert(statement.name);
    return size_of(statement.dtype) == 8 ? 3 * cost : cost;
  }

  std::string counter_;
  Names vectors_;
};

// Vectorises the body in the cheapest way, and returns that cost.
double choose(Statements& body, Names& joined) {
  double total = 0;
  for (Statement& statement : body) {
    if (statement.kind != Kind::loop) {
      total += statement_cost(statement) + choose(statement.body, joined);
      continue;
    }
    Statements widened = statement.ordered ? Statements() : statement.body;
    Widening widening(statement.symbol);
    const std::optional<double> step = statement.ordered ? std::nullopt : widening.widen(widened);
    Names joined_inside;
    const double length = typical_length(statement), serial = length * (choose(statement.body, joined_inside) + 1);
    // A part-filled vector costs about two whole ones.
    const double steps = std::floor(length / kTypicalLanes) + (std::fmod(length, kTypicalLanes) > 0 ? 2 : 0);
    const double on_lanes =
        step ? steps * (*step + 1) + 6.0 * static_cast<double>(widening.outer_accumulators.size()) : HUGE_VAL;
    if (on_lanes < serial) {
      statement.body = std::move(widened);
      statement.schedule = Statement::Schedule::lanes;
      const Dim exact = statement.end - statement.begin;
      std::int64_t multiple = std::gcd(exact.offset(), std::int64_t{kWidestLanes});
      for (const Term& term : exact.terms()) multiple = std::gcd(multiple, term.coefficient);
      statement.multiple = std::max(statement.multiple, static_cast<int>(multiple));
      joined_inside = widening.outer_accumulators;
    }
    joined.merge(joined_inside);
    total += std::min(on_lanes, serial);
  }
  return total;
}

}  // namespace

int statement_cost(const Statement& statement) {
  const ScalarFunction* function = statement.kind == Kind::call ? find_scalar_function(statement.function) : nullptr;
  return function != nullptr && function->expensive ? 16 : 1;
}

void vectorise(Kernel& kernel) {
  Names joined;
  choose(kernel.body, joined);
  for_each_statement(kernel.body, [&](Statement& statement) {
    if (statement.kind == Kind::declare && joined.contains(statement.name)) statement.vector = true;
    if (statement.kind == Kind::finish && joined.contains(std::get<std::string>(statement.operands[0].content))) {
      statement.operands[0].vector = true;
    }
  });
}

}  // namespace ingot::codegen
