#include "tools/driver/calibration.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/interpreter/interpreter.h"
#include "compiler/ir/primitive.h"
#include "tools/driver/engine.h"

namespace ingot {
namespace {

// Below these, the interpreter is done before a C++ compiler would be.
constexpr double kFewFlops = 2e8;
constexpr std::int64_t kFewCalls = 2000;
// The report takes this many examples for the outputs, and about this much work for the layers.
constexpr std::int64_t kMostExamples = 64;
constexpr double kFlopsForLayers = 3e11;
constexpr std::size_t kListedLayers = 5;
// So many rows show whether they are apart from each other. If not, a call takes a sequence of up to so many.
constexpr std::int64_t kTriedRows = 4, kLongestSequence = 512;

// The relative L2 error of an output of reals. For any other, the share of its elements that differ.
double error_of(const std::vector<std::vector<Array>>& got, const std::vector<std::vector<Array>>& wanted,
                std::size_t output) {
  double difference = 0, size = 0;
  const bool of_reals = is_float(wanted[0][output].dtype());
  for (std::size_t call = 0; call < wanted.size(); ++call) {
    const Array &a = got[call][output], &b = wanted[call][output];
    for (std::int64_t i = 0; i < b.size(); ++i) {
      const double exact = b.real(i), own = a.shape() == b.shape() ? a.real(i) : 0;
      if (!std::isfinite(exact)) continue;
      difference += of_reals ? (own - exact) * (own - exact) : own != exact ? 1 : 0;
      size += of_reals ? exact * exact : 1;
    }
  }
  return difference == 0 ? 0 : of_reals ? std::sqrt(difference / size) : difference / size;
}

double flops_of(const Graph& graph, const std::vector<Array>& inputs) {
  const Sizes sizes = bind_inputs(graph, inputs);
  double total = 0;
  for (const auto& node : graph.body.nodes) {
    const Dim flops = count_flops(*node);
    const bool is_known =
        std::ranges::all_of(symbols_of(flops), [&](const Dim& each) { return sizes.contains(each.as_symbol()->name); });
    // How often a loop runs, and sizes that depend on data, are not known yet.
    total += is_known && node->op != Op::while_ ? static_cast<double>(evaluate(flops, sizes)) : kFewFlops;
  }
  return total;
}

void reset(Runner& runner, const Module& module) {
  for (const Variable& variable : module.variables) runner.set_variable(variable.name, variable.initial);
}

std::string percent(double share) { return fmt::format("{:.{}f}%", 100 * share, share < 0.001 ? 3 : 2); }

}  // namespace

Calibration::Calibration(const Module& module, const PrecisionOptions& options) : module_(module), options_(options) {
  const Graph& graph = module.graph();
  const GivenInputs given{.files = options.calibration};
  try {
    data_ = read_unchecked_inputs(graph, given);
    const auto is_stacked = [&](const Array& data, Value input) {
      return data.rank() == input.rank() + 1 && data.shape()[0] == data_[0].shape()[0];
    };
    if (!data_.empty() && std::ranges::equal(data_, graph.body.parameters, is_stacked)) {
      count_ = data_[0].shape()[0];
      if (count_ == 0) fail("the data has no rows");
    } else {
      count_ = batches_.emplace(graph, given, std::nullopt, 1).count();
      order_.resize(batches_->rows());
      std::iota(order_.begin(), order_.end(), 0);
    }
    if (std::ranges::none_of(data_, &Array::size)) fail("the data is empty");
    flops_ = flops_of(graph, example(0));
  } catch (const Error& error) {
    throw Error("cannot calibrate: " + error.message(),
                "give " + option(Option::calibrate) +
                    " the data for each input, with a row for each example; or stack whole inputs along a "
                    "new first axis in every file",
                error.location());
  }
}

Calibration::Arrays Calibration::example(std::int64_t number) const {
  if (batches_) return batches_->inputs(order_, number);
  return mapped(data_, [&](const Array& data) {
    return take_rows(data, 0, {number}).reshaped(Ints(data.shape().begin() + 1, data.shape().end()));
  });
}

std::unique_ptr<Runner> Calibration::start(const Module& module, std::int64_t calls) const {
  const bool is_small = calls <= kFewCalls && flops_ * static_cast<double>(calls) < kFewFlops;
  RunOptions run{.engine = is_small ? Engine::interpreter : Engine::compiled, .print = [](std::string_view) {}};
  run.build.cache = options_.cache;
  run.build.on_step = options_.on_step;
  return std::make_unique<Runner>(module, run);
}

Calibration::Arrays Calibration::call(Runner& runner, std::int64_t number) const try {
  try {
    return runner.run(module_.graph(), example(number));
  } catch (const Error&) {
    if (module_.variables.empty()) throw;
    reset(runner, module_);  // A state that grows may be full.
    return runner.run(module_.graph(), example(number));
  }
} catch (const Error& error) {
  throw Error(fmt::format("cannot calibrate on example {}: ", number) + error.message(), error.hint(),
              error.location());
}

// The rows may be the steps of a sequence. The layers then see other values when the rows come together.
void Calibration::join_dependent_rows(Runner& runner, const Module& watched, std::size_t layers) {
  if (!batches_ || batches_->size() > 1 || count_ < 2) return;
  const auto in_calls_of = [&](std::int64_t rows) {
    return Batches(module_.graph(), {.files = options_.calibration}, std::nullopt, rows);
  };
  const auto take_ranges = [&] {
    std::vector<double> ends;
    for (std::size_t i = 0; i < layers; ++i)
      std::ranges::copy(runner.variable(range_variable(i)).reals(), std::back_inserter(ends));
    reset(runner, watched);
    return ends;
  };
  const Batches few = in_calls_of(kTriedRows);
  if (few.size() == 1) return;
  for (std::int64_t i = 0; i < few.rows_in(0); ++i) call(runner, i);
  const std::vector<double> apart = take_ranges();
  runner.run(watched.graph(), few.inputs(order_, 0));
  const std::vector<double> together = take_ranges();
  for (std::size_t i = 0; i < apart.size(); ++i) {
    const double span = std::abs(together[i]) + std::abs(together[i ^ 1]);
    if (!(std::abs(apart[i] - together[i]) > 1e-3 * span)) continue;
    count_ = batches_.emplace(in_calls_of(kLongestSequence)).count();
    flops_ = flops_of(module_.graph(), example(0));
    return;
  }
}

void Calibration::measure_ranges(std::vector<Layer>& layers) {
  Module watched{module_.variables};
  watched.graphs.push_back(watch_ranges(module_.graph(), layers, watched.variables));
  const std::unique_ptr<Runner> runner = start(watched, count_);
  join_dependent_rows(*runner, watched, layers.size());
  for (std::int64_t i = 0; i < count_; ++i) {
    if (options_.on_step) options_.on_step(fmt::format("calibrating: {} of {}", i + 1, count_));
    call(*runner, i);
  }
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const std::vector<double> ends = runner->variable(range_variable(i)).reals();
    if (ends[0] > ends[1] || (ends[0] == 0 && ends[1] == 0)) continue;
    if (!std::isfinite(ends[0]) || !std::isfinite(ends[1])) {
      throw Error("cannot calibrate: the data gives this layer NaN or infinity",
                  "mend the data, or leave the layer as it is with " + option(Option::keep, {}, layers[i].name()),
                  layers[i].node->location);
    }
    layers[i].range = {ends[0], ends[1]};
  }
}

std::vector<Calibration::Arrays> Calibration::sample(Runner& runner, std::int64_t count,
                                                     const std::string& step) const {
  if (options_.on_step) options_.on_step(step);
  reset(runner, module_);
  std::vector<Arrays> outputs;
  outputs.reserve(count);
  for (std::int64_t i = 0; i < count; ++i) outputs.push_back(call(runner, i * count_ / count));
  return outputs;
}

std::string Calibration::report(const Module& quantized, const std::vector<Layer>& layers, Wording wording) const {
  const Graph& graph = module_.graph();
  const std::int64_t count = std::min(count_, kMostExamples);
  const double affordable = kFlopsForLayers / (std::max(flops_, 1.0) * static_cast<double>(layers.size()));
  const auto few = static_cast<std::int64_t>(std::clamp(affordable, 1.0, static_cast<double>(count)));
  Module switched{module_.variables};
  switched.graphs.push_back(switch_layers(graph, layers, switched.variables));
  const std::unique_ptr<Runner> runner = start(switched, count + few * std::ssize(layers));

  const std::vector<Arrays> exact = sample(*runner, count, "measuring the error");
  const std::vector<Arrays> got = sample(*start(quantized, count), count, "measuring the error");
  std::vector<std::string> lines;
  lines.reserve(graph.output_names.size());
  for (std::size_t i = 0; i < graph.output_names.size(); ++i) {
    lines.push_back(
        fmt::format("output '{}': {} {}", printable(graph.output_names[i]), percent(error_of(got, exact, i)),
                    is_float(graph.body.results[i].dtype()) ? "relative L2 error" : "of the elements differ"));
  }

  const std::vector<Arrays> reference = sample(*runner, few, "measuring the error");
  std::vector<std::pair<double, std::string>> costs;
  for (std::size_t layer = 0; layer < layers.size(); ++layer) {
    runner->set_variable(kChosenLayer, Array::scalar(DType::i64, static_cast<double>(layer)));
    const auto alone = sample(*runner, few, fmt::format("measuring layer {} of {}", layer + 1, layers.size()));
    double cost = 0;
    for (std::size_t i = 0; i < graph.output_names.size(); ++i) {
      const double error = error_of(alone, reference, i);
      cost = std::max(cost, std::isnan(error) ? HUGE_VAL : error);
    }
    costs.emplace_back(cost, layers[layer].name());
  }
  std::ranges::stable_sort(costs, std::greater(), &decltype(costs)::value_type::first);
  std::set<std::string> listed;  // The products of one recurrent layer share a name.
  std::erase_if(costs, [&](const auto& entry) { return !listed.insert(entry.second).second; });
  costs.resize(std::min(costs.size(), kListedLayers));
  lines.push_back(fmt::format("the layers that cost the most when each alone is quantised; {} spares one:",
                              wording({Option::keep, {}, "NAME"})));
  for (const auto& [cost, name] : costs) lines.push_back(fmt::format("  {:>7}  {}", percent(cost), printable(name)));
  return format_report("note",
                       fmt::format("int8 against f32, with {} quantised and {} of the calibration data",
                                   count_of(std::ssize(layers), "layer"), count_of(count, "call")),
                       join(lines, "\n    "), nullptr);
}

}  // namespace ingot
