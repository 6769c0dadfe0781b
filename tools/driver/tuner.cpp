// One aspect is settled at a time. Each build tries another option for every subject at once, and the kernels' own
// timers tell the subjects apart. So the number of builds does not grow with the model.
#include "tools/driver/tuner.h"

#include <set>

namespace ingot {
namespace {

// Two builds take turns, so that a machine whose speed wanders slows both alike.
constexpr int kTurns = 12;
// A candidate must be this much faster in three turns of four, first in its own kernels and at last as a whole.
constexpr double kLeastGain = 1.015, kLeastWholeGain = 1.003;

using Subjects = std::set<std::string>;

struct Contender {
  Contender(const Module& module, const std::vector<Array>& inputs, const BuildOptions& options, int threads)
      : build(options), model(module, options, threads) {
    model.print = [](std::string_view) {};
    results = model.run(module.graph(), inputs);
    for (const Variable& variable : module.variables) results.push_back(model.variable(variable.name));
  }

  BuildOptions build;
  CompiledModel model;
  std::vector<Array> results;  // Of its first call.
};

bool concerns(const KernelCall& kernel, const Subjects& subjects) {
  return subjects.contains("") ||
         std::ranges::any_of(kernel.subjects, [&](const std::string& each) { return subjects.contains(each); });
}

// With all that share a kernel with it in either build, since their times cannot be told apart.
Subjects company_of(const std::string& subject, const Contender& first, const Contender& second) {
  Subjects company = {subject};
  for (std::size_t known = 0; known != company.size();) {
    known = company.size();
    for (const Contender* each : {&first, &second}) {
      for (const KernelCall& kernel : each->model.library().kernel_calls) {
        if (concerns(kernel, company)) company.insert(kernel.subjects.begin(), kernel.subjects.end());
      }
    }
  }
  return company;
}

using Turns = std::vector<std::pair<Measurement, Measurement>>;

// The first's time over the second's in each turn, ascending.
std::vector<double> speeds_in(const Turns& turns, const std::function<double(const Measurement&)>& time) {
  std::vector<double> speeds;
  for (const auto& [first, second] : turns) speeds.push_back(time(second) > 0 ? time(first) / time(second) : 1);
  std::ranges::sort(speeds);
  return speeds;
}

class Tuner {
 public:
  Tuner(const Module& module, const std::vector<Array>& inputs, BuildOptions build, const TuningOptions& options)
      : module_(module), inputs_(inputs), build_(std::move(build)), options_(options) {
    // Most builds are thrown away, and their steps are reported as a whole.
    build_.cache = {};
    build_.on_step = nullptr;
  }

  Tuning run() {
    options_.on_step("building the usual schedules");
    std::unique_ptr<Contender> best = make({}, true);
    expected_ = best->results;
    std::set<std::string> settled;
    for (std::string aspect; !(aspect = next_aspect(*best, settled)).empty(); settled.insert(aspect)) {
      const Answers answers = settle(aspect, *best);
      if (answers != best->build.answers) best = make(answers, true);
    }
    const Answers answers = best->build.answers;
    best.reset();
    if (answers.empty()) return result_;

    options_.on_step("comparing the tuned schedules with the usual ones");
    const std::unique_ptr<Contender> usual = make({}, false), tuned = make(answers, false);
    if (!agrees(*tuned, "the tuned schedules")) return result_;
    const std::vector<double> speeds = speeds_in(race(*usual, *tuned, false, 3 * kTurns),
                                                 [](const Measurement& each) { return each.latency.percentile(0.5); });
    if (speeds[speeds.size() / 4] >= kLeastWholeGain) result_ = {answers, result_.builds, speeds[speeds.size() / 2]};
    return result_;
  }

 private:
  // In reverse order of their names, which puts what matters most first. An answer may raise new questions.
  static std::string next_aspect(const Contender& best, const std::set<std::string>& settled) {
    std::string last;
    for (const auto& [question, options] : best.model.library().questions) {
      if (!settled.contains(question.aspect)) last = question.aspect;
    }
    return last;
  }

  BuildOptions options_for(const Answers& answers, bool profiles) const {
    BuildOptions build = build_;
    build.answers = answers;
    if (profiles) build.toolchain.flags.emplace_back(kProfileFlag);
    return build;
  }

  std::unique_ptr<Contender> make(const Answers& answers, bool profiles) {
    ++result_.builds;
    return std::make_unique<Contender>(module_, inputs_, options_for(answers, profiles), options_.threads);
  }

  bool agrees(const Contender& candidate, const std::string& name) const {
    for (std::size_t i = 0; i < expected_.size(); ++i) {
      if (const auto difference = describe_difference(candidate.results[i], expected_[i], options_.tolerance)) {
        options_.on_note(fmt::format("left out {}, whose results differ: {}", name, *difference));
        return false;
      }
    }
    return true;
  }

  Turns race(Contender& first, Contender& second, bool profiles, int count) const {
    const Sampling sampling{options_.sampling.seconds / (2 * kTurns), options_.sampling.runs, profiles};
    const auto time = [&](Contender& each) {
      return measure(each.model, module_.graph(), inputs_, each.build, sampling);
    };
    Turns turns(count);
    for (int i = 0; i < count; ++i) {
      if (i % 2 == 1) turns[i].second = time(second);
      turns[i].first = time(first);
      if (i % 2 == 0) turns[i].second = time(second);
    }
    return turns;
  }

  Answers settle(const std::string& aspect, Contender& best) {
    Questions questions = best.model.library().questions;
    std::erase_if(questions, [&](const auto& entry) { return entry.first.aspect != aspect; });
    const std::size_t most = std::ranges::max(mapped(questions, [](const auto& entry) { return entry.second.size(); }));
    Answers answers = best.build.answers;
    std::map<Question, double> gains;
    const auto digest_for = [&](const Answers& each) {
      return generate_library(module_, "model", options_for(each, true)).digest;
    };
    std::set<std::string> built = {digest_for(answers)};
    for (std::size_t round = 1; round < most; ++round) {
      const std::string name = fmt::format("option {} of {} for {}", round, most - 1, aspect);
      options_.on_step("trying " + name);
      Answers tried = best.build.answers;
      for (const auto& [question, options] : questions) {
        if (round < options.size()) tried[question] = options[round];
      }
      if (!built.insert(digest_for(tried)).second) continue;
      const std::unique_ptr<Contender> candidate = make(tried, true);
      if (!agrees(*candidate, name)) continue;
      const Turns turns = race(best, *candidate, true, kTurns);
      for (const auto& [question, options] : questions) {
        if (round >= options.size()) continue;
        const Subjects company = company_of(question.subject, best, *candidate);
        const double gain = speeds_in(turns, [&](const Measurement& each) {
          double seconds = 0;
          for (const KernelTime& entry : each.kernels) seconds += concerns(*entry.kernel, company) ? entry.seconds : 0;
          return seconds;
        })[kTurns / 4];
        if (gain < std::max(kLeastGain, gains[question])) continue;
        gains[question] = gain;
        answers[question] = options[round];
      }
    }
    return answers;
  }

  const Module& module_;
  const std::vector<Array>& inputs_;
  BuildOptions build_;
  const TuningOptions& options_;
  std::vector<Array> expected_;
  Tuning result_;
};

}  // namespace

Tuning tune(const Module& module, const std::vector<Array>& inputs, BuildOptions build, const TuningOptions& options) {
  return Tuner(module, inputs, std::move(build), options).run();
}

}  // namespace ingot
