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

using Names = std::set<std::string>;

constexpr double kTypicalLanes = 8;
constexpr double kTypicalOpenLength = 64;
// Of a vector that is loaded or stored an element at a time, and of one that is stored as part of a transposed square.
constexpr double kStridedCost = 1.5 * kTypicalLanes;
constexpr double kTransposedCost = 5;

double typical_length(const For& loop) {
  const Dim length = loop.end - loop.begin;
  if (length.is_constant()) return static_cast<double>(std::max<std::int64_t>(length.value(), 0));
  return std::min(kTypicalOpenLength, static_cast<double>(loop.symbol.high()) + 1);
}

// No processor does this on vectors.
bool divides_integers(const Call& call) {
  const Fn* function = std::get_if<Fn>(&call.function);
  const bool divides =
      function != nullptr && (is_quotient(*function) || *function == Fn::remainder || *function == Fn::fmod);
  return divides && is_integer(call.result.dtype) && !std::holds_alternative<Array>(call.operands[1].content);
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
  bool stores_transposed(const For& loop) const {
    if (loop.ordered || loop.begin != 0 || loop.body.empty() || typical_length(loop) < 2) return false;
    const Store* store = loop.body.back().as<Store>();
    if (store == nullptr || size_of(store->value.dtype) != 4 ||
        linear_coefficient(store->index, name_of(loop.symbol)) != Dim(1))
      return false;
    const Dim stride = *linear_coefficient(store->index, counter_);
    return stride.high() > 1 && !mentions(stride, name_of(loop.symbol)) &&
           std::all_of(loop.body.begin(), loop.body.end() - 1, [&](const Statement& each) {
             return is<Call>(each) || (is<Load>(each) && linear_coefficient(*address_of(each), counter_)->high() <= 1);
           });
  }

  std::optional<double> widen(For& loop) {
    if (mentions(loop.begin, counter_) || mentions(loop.end, counter_)) return std::nullopt;
    const std::optional<double> body = widen(loop.body);
    if (!body) return std::nullopt;
    if (!stores_transposed(loop)) return typical_length(loop) * (*body + 1);
    loop.schedule = Schedule::transposed;
    return typical_length(loop) * (*body + 1 - kStridedCost + kTransposedCost);
  }

  std::optional<double> widen(Statement& statement) {
    if (For* loop = statement.as<For>()) return widen(*loop);
    bool vector = is<Declare>(statement) || is<Accumulate>(statement);
    for (Operand* operand : operands_of(statement)) {
      if (const std::string* name = operand->name()) operand->vector = vectors_.contains(*name);
      if (const Dim* index = operand->index()) {
        if (!linear_coefficient(*index, counter_)) return std::nullopt;
        operand->vector = mentions(*index, counter_);
      }
      vector = vector || operand->vector;
    }
    double cost = statement_cost(statement);
    if (const auto* lookup = statement.as<Lookup>())
      return vector || mentions(lookup->size, counter_) ? std::nullopt : std::optional(cost);
    if (const Dim* address = address_of(statement)) {
      const std::optional<Dim> stride = linear_coefficient(*address, counter_);
      if (!stride || (*stride == 0 && is<Store>(statement))) return std::nullopt;
      vector = *stride != 0;
      const bool broadcasts = stride->low() >= -1 && stride->high() <= 1 && !stride->is_constant();
      if (vector && *stride != 1) cost *= broadcasts ? 2 : kStridedCost;
    }
    const auto on_vectors = [&](DType dtype) { return size_of(dtype) == 8 ? 3 * cost : cost; };
    if (auto* store = statement.as<Store>()) {
      store->vector = true;
      return on_vectors(store->value.dtype);
    }
    Local* result = local_of(statement);
    if (result == nullptr) return std::nullopt;
    result->vector = vector;
    if (is<Accumulate>(statement) && !vectors_.contains(result->name)) outer_accumulators.insert(result->name);
    if (!vector || is<Accumulate>(statement)) return cost;
    if (is<Call>(statement) && divides_integers(*statement.as<Call>())) cost *= kTypicalLanes;
    vectors_.insert(result->name);
    return on_vectors(result->dtype);
  }

  std::string counter_;
  Names vectors_;
};

int known_multiple(const For& loop) {
  const Dim exact = loop.end - loop.begin;
  std::int64_t multiple = std::gcd(exact.offset(), std::int64_t{kWidestLanes});
  for (const Term& term : exact.terms()) multiple = std::gcd(multiple, term.coefficient);
  return std::max(loop.multiple, static_cast<int>(multiple));
}

// Vectorises the body in the cheapest way, and returns that cost.
double choose(Statements& body, Names& joined, int whole) {
  double total = 0;
  for (Statement& statement : body) {
    if (!is<For>(statement)) {
      total +=
          statement_cost(statement) + (body_of(statement) != nullptr ? choose(*body_of(statement), joined, whole) : 0);
      continue;
    }
    For& loop = std::get<For>(statement);
    Statements widened = loop.ordered ? Statements() : loop.body;
    Widening widening(loop.symbol);
    const std::optional<double> step = loop.ordered ? std::nullopt : widening.widen(widened);
    Names joined_inside;
    const double length = typical_length(loop), serial = length * (choose(loop.body, joined_inside, whole) + 1);
    // A part-filled vector costs about two whole ones.
    const double steps = std::floor(length / kTypicalLanes) + (std::fmod(length, kTypicalLanes) > 0 ? 2 : 0);
    const double on_lanes =
        step ? steps * (*step + 1) + 6.0 * static_cast<double>(widening.outer_accumulators.size()) : HUGE_VAL;
    if (on_lanes < serial && known_multiple(loop) % whole == 0) {
      loop.body = std::move(widened);
      loop.schedule = Schedule::lanes;
      loop.multiple = known_multiple(loop);
      joined_inside = widening.outer_accumulators;
    }
    joined.merge(joined_inside);
    total += std::min(on_lanes, serial);
  }
  return total;
}

}  // namespace

int statement_cost(const Statement& statement) {
  const Fn* function = is<Call>(statement) ? std::get_if<Fn>(&statement.as<Call>()->function) : nullptr;
  return function != nullptr && scalar_function(*function).expensive ? 16 : 1;
}

void vectorise(Kernel& kernel, int whole) {
  Names joined;
  choose(kernel.body, joined, whole);
  for_each_statement(kernel.body, [&](Statement& statement) {
    if (auto* start = statement.as<Declare>(); start != nullptr && joined.contains(start->accumulator.name))
      start->accumulator.vector = true;
    if (auto* total = statement.as<Total>(); total != nullptr && joined.contains(*total->accumulator.name()))
      total->accumulator.vector = true;
  });
}

}  // namespace ingot::codegen
