// `ingot train`.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <numeric>

#include "compiler/ops/random.h"
#include "compiler/transforms/variables.h"
#include "tools/cli/commands.h"
#include "tools/cli/terminal.h"
#include "tools/cli/training_state.h"
#include "tools/driver/destinations.h"
#include "tools/reports/format.h"

namespace ingot::cli {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

void note(const std::string& text) { write_message(format_report("note", text, {}, nullptr)); }

void keep_only_step(Module& module, const LoadOptions& options) {
  if (!options.graph.empty()) return;
  std::vector<std::string> steps;
  for (const Graph& graph : module.graphs) {
    if (updates_parameters(module, graph)) steps.push_back(graph.name);
  }
  if (steps.empty()) throw Error("no graph updates a param", "call minimize in one, or name the step with --graph");
  if (steps.size() > 1) throw Error("several graphs update parameters: " + join(steps), "choose one with --graph");
  std::erase_if(module.graphs, [&](const Graph& graph) { return graph.name != steps[0]; });
}

// The outputs whose means are shown: the one called `loss`, and then every other that is a single real.
std::vector<std::size_t> find_measures(const Graph& graph) {
  std::vector<std::size_t> measures;
  for (std::size_t i = 0; i < graph.output_names.size(); ++i) {
    const Value output = graph.body.results[i];
    if (!is_float(output.dtype())) continue;
    if (graph.output_names[i] == "loss") {
      measures.insert(measures.begin(), i);
    } else if (element_count(output.shape()) == 1) {
      measures.push_back(i);
    }
  }
  return measures;
}

double mean_of(const Array& array) {
  const std::vector<double> values = array.reals();
  return std::accumulate(values.begin(), values.end(), 0.0) / std::max<double>(array.size(), 1);
}

bool is_finite(const Array& array) {
  if (!is_float(array.dtype())) return true;
  for (std::int64_t i = 0; i < array.size(); ++i) {
    if (!std::isfinite(array.real(i))) return false;
  }
  return true;
}

class Trainer {
 public:
  // `start` has the values of the module's variables, in order, and then those of the omitted ones.
  Trainer(const Arguments& arguments, const LoadedModel& model, const Batches& batches, TrainingState state,
          std::vector<Variable> start, const RunOptions& options)
      : arguments_(arguments),
        module_(model.module),
        batches_(batches),
        measures_(find_measures(module_.graph())),
        state_(std::move(state)),
        variables_(std::move(start)),
        runner_(module_, options) {
    state_.sums.resize(measures_.size());
    if (arguments.training.resume) saved_steps_ = state_.steps;
    const std::set<std::string> optimisers = optimiser_state(variables_);
    for (std::size_t i = 0; i < module_.variables.size(); ++i) {
      const Variable& variable = variables_[i];
      runner_.set_variable(variable.name, variable.initial);
      if ((variable.trainable || optimisers.contains(variable.name)) && is_finite(variable.initial))
        watched_.insert(variable.name);
    }
  }

  void train_until(std::int64_t last_step) {
    const DeferredSignals signals;
    const std::int64_t every = arguments_.training.save_every;
    epochs_ = (last_step + batches_.count() - 1) / batches_.count();
    while (state_.steps < last_step && !signals.has_arrived()) {
      step();
      if (batch() == 0) {
        report(format_seconds(seconds_since(epoch_start_)));
        std::ranges::fill(state_.sums, 0);
      } else {
        show_position();
      }
      if (batch() == 0 || (every > 0 && state_.steps % every == 0)) save();
    }
    const bool stopped = state_.steps < last_step;
    if (batch() != 0) report(position());
    if (saved_steps_ != state_.steps) save();
    write_message(fmt::format("{}wrote {} after {}{}", stopped ? "interrupted: " : "", arguments_.destination,
                              count_of(state_.steps, "step"), stopped ? "; --resume continues from it" : ""));
    signals.deliver();
  }

 private:
  std::int64_t batch() const { return state_.steps % batches_.count(); }  // The next one.

  void step() {
    if (order_.empty() || batch() == 0) start_epoch();
    std::vector<Array> outputs;
    try {
      outputs = runner_.run(module_.graph(), batches_.inputs(order_, batch()));
    } catch (const Error& error) {
      throw Error(fmt::format("at step {}: ", state_.steps + 1) + error.message(), what_is_kept(), error.location());
    }
    for (std::size_t i = 0; i < measures_.size(); ++i) {
      const double value = mean_of(outputs[measures_[i]]);
      if (i == 0 && !std::isfinite(value))
        diverge(fmt::format("the loss is {} at step {}", std::isnan(value) ? "NaN" : "infinite", state_.steps + 1));
      state_.sums[i] += value * static_cast<double>(batches_.rows_in(batch()));
    }
    ++state_.steps;
  }

  void start_epoch() {
    epoch_start_ = shown_ = Clock::now();
    order_.resize(batches_.rows());
    std::iota(order_.begin(), order_.end(), 0);
    if (state_.shuffle) order_ = shuffled_rows(batches_.rows(), state_.seed, state_.steps / batches_.count());
  }

  // A step's loss comes before its update, so a finite one does not show that the variables are.
  void save() {
    for (std::size_t i = 0; i < module_.variables.size(); ++i) {
      Variable& variable = variables_[i];
      variable.initial = runner_.variable(variable.name);
      if (watched_.contains(variable.name) && !is_finite(variable.initial))
        diverge(fmt::format("'{}' is not finite after step {}", variable.name, state_.steps));
    }
    write_checkpoint(arguments_.destination, variables_, to_metadata(state_));
    saved_steps_ = state_.steps;
  }

  std::string what_is_kept() const {
    if (!saved_steps_) return "no checkpoint was written";
    return fmt::format("{} is as it was after step {}", arguments_.destination, *saved_steps_);
  }

  [[noreturn]] void diverge(const std::string& problem) const {
    throw Error(problem, "lower the learning rate, or check the data; " + what_is_kept());
  }

  std::string position() const { return fmt::format("after batch {} of {}", batch(), batches_.count()); }

  // Of the epoch that the latest step was in.
  std::string summary(const std::string& remark) const {
    const std::int64_t rows = batch() == 0 ? batches_.rows() : batch() * batches_.size();
    std::string text = fmt::format("epoch {:{}}/{}", (state_.steps - 1) / batches_.count() + 1,
                                   std::to_string(epochs_).size(), epochs_);
    for (std::size_t i = 0; i < measures_.size(); ++i) {
      text += fmt::format("  {} {:#.6g}", printable(module_.graph().output_names[measures_[i]]),
                          state_.sums[i] / static_cast<double>(rows));
    }
    return fmt::format("{}  ({})", text, remark);
  }

  void report(const std::string& remark) const { write_message(summary(remark)); }

  // A terminal has one line that changes. A log gets a new one now and then.
  void show_position() {
    if (seconds_since(shown_) < (on_terminal_ ? 0.1 : 30)) return;
    shown_ = Clock::now();
    on_terminal_ ? show_progress(summary(position())) : report(position());
  }

  const Arguments& arguments_;
  const Module& module_;
  const Batches& batches_;
  const std::vector<std::size_t> measures_;
  TrainingState state_;
  std::vector<Variable> variables_;
  Runner runner_;
  std::set<std::string> watched_;  // The variables that must stay finite.
  std::optional<std::int64_t> saved_steps_;
  std::int64_t epochs_ = 0;
  Ints order_;
  Clock::time_point epoch_start_, shown_;
  const bool on_terminal_ = shows_progress();
};

std::int64_t last_step_of(const TrainingOptions& options, const Batches& batches) {
  constexpr std::int64_t kEndless = std::int64_t{1} << 62;
  if (options.steps && !options.epochs) return *options.steps;
  const std::int64_t epochs = std::min(options.epochs.value_or(1), kEndless / batches.count());
  return std::min(epochs * batches.count(), options.steps.value_or(kEndless));
}

void seed_random_state(std::vector<Variable>& variables, std::uint64_t seed) {
  const auto state = std::ranges::find(variables, ops::kRandomState, &Variable::name);
  if (state == variables.end() || state->initial.size() == 0) return;
  state->initial = state->initial.clone();
  state->initial.set_integer(0, static_cast<std::int64_t>(seed));
}

// A checkpoint that `--resume` will read.
std::string resumed_checkpoint(const Arguments& arguments) {
  if (!arguments.training.resume) return {};
  if (std::error_code ignored; std::filesystem::exists(arguments.destination, ignored)) return arguments.destination;
  throw Error("there is no checkpoint to resume", "check the path, or leave out --resume",
              file_location(arguments.destination));
}

void require_checkpoint_path(const Arguments& arguments, std::vector<std::string> sources) {
  const std::string& path = arguments.destination;
  std::erase(sources, arguments.load.checkpoint);
  require_not_input(path, with_files_of(arguments.inputs, std::move(sources)), "choose another file with -o");
  if (holds_data(path) && !arguments.training.resume && !arguments.overwrite) {
    throw Error("the file exists, and may hold an earlier run",
                "continue that with --resume, replace it with --overwrite, or choose another file with -o",
                file_location(path));
  }
  require_writable(path);
}

}  // namespace

int train(const Arguments& arguments) {
  const TrainingOptions& options = arguments.training;
  show_progress("reading the model");
  LoadOptions load = arguments.load;
  load.resumed = resumed_checkpoint(arguments);
  LoadedModel model = load_model(arguments.model, load);
  keep_only_step(model.module, arguments.load);
  require_checkpoint_path(arguments, model.files);

  std::vector<Variable> variables = model.module.variables;
  variables.insert(variables.end(), model.omitted.begin(), model.omitted.end());
  std::optional<TrainingState> saved;
  if (options.resume) {
    const Checkpoint checkpoint = read_checkpoint(arguments.destination);
    saved = state_of(checkpoint);
    restore(checkpoint, variables, {.exact = true});
  } else if (options.seed) {
    seed_random_state(variables, *options.seed);
  }

  show_progress("reading the data");
  const Batches batches(model.module.graph(), arguments.inputs, saved && !options.batch ? saved->batch : options.batch);
  TrainingState state = starting_state(arguments, model, batches, saved ? &*saved : nullptr);
  const std::int64_t last_step = last_step_of(options, batches);
  if (saved) {
    require_same_run(*saved, state, arguments.destination);
    state.steps = saved->steps;
    state.sums = saved->sums;
  }
  if (state.steps >= last_step) {
    note(fmt::format("the run has had {} already, in {}; raise --epochs or --steps to go on",
                     count_of(state.steps, "step"), count_of((state.steps - 1) / batches.count() + 1, "epoch")));
    return kDone;
  }

  write_message(fmt::format("training graph '{}' on {} in batches of {}, {} an epoch{}", state.graph,
                            count_of(batches.rows(), "row"), batches.size(), count_of(batches.count(), "step"),
                            saved ? fmt::format(", from step {}", state.steps + 1) : ""));
  if (batches.filling() > 0) {
    note(fmt::format("the graph does not take a batch of {}, so each epoch's last is filled up with {} from its start",
                     batches.rows_in(batches.count() - 1), count_of(batches.filling(), "row")));
  }
  RunOptions run = arguments.run;
  run.print = write_output;
  Trainer(arguments, model, batches, std::move(state), std::move(variables), run).train_until(last_step);
  return kDone;
}

}  // namespace ingot::cli
