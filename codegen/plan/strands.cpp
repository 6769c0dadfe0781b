// Finds independent runs of steps whose kernels are too small to share among threads, such as the two directions of a
// recurrence, so that a thread can take each. Buffers are already merged, so they show every dependence.
#include <algorithm>
#include <set>

#include "codegen/plan/program.h"
#include "compiler/analysis/trips.h"
#include "compiler/ir/primitive.h"

namespace ingot::codegen {
namespace {

using Kind = Step::Kind;

// In plain operations. A larger kernel is better shared, and a smaller strand is done before another thread has
// started.
constexpr double kLargestKernel = 4 * kLeastTaskWork, kLeastStrand = 2 * kLeastTaskWork;
constexpr double kTypicalOpenTrips = 64;
// Only this many steps ahead are looked at, which keeps the search linear.
constexpr std::size_t kWindow = 128;

// What a step does, with all that is inside it.
struct Summary {
  std::set<BufferId> reads, writes;
  double work = 0;
  bool is_large = false;
  bool is_barrier = false;  // Nothing moves past it: it is an effect, changes a size, or writes a variable.
};

double launch_work(const Step& step) {
  // A kernel that updates a part of its result does not touch the rest.
  const Node& root = *step.node->regions[0].results[0].node();
  const Value written = step.kernel->updates && root.inputs.size() > 1 ? root.inputs[1] : step.node->output();
  auto work = static_cast<double>(element_count(written.shape()).high());
  for (const Node* kernel : step.chain) work += static_cast<double>(count_flops(*kernel).high()) / 8;
  return work;
}

void summarise(const Program& program, const Step& step, double times, Summary& summary) {
  for (std::size_t i = 0; i < step.buffers.size(); ++i) {
    const BufferId id = step.buffers[i];
    const Parameter::Role role = step.kind == Kind::launch ? step.kernel->parameters[i].role : Parameter::Role::input;
    const bool writes = role == Parameter::Role::output || role == Parameter::Role::scratch ||
                        (step.kind == Kind::copy && i == 1 && id != step.buffers[0]);
    (writes ? summary.writes : summary.reads).insert(id);
    if (writes && program.buffers[id].kind == Buffer::Kind::variable) summary.is_barrier = true;
  }
  if (step.kind == Kind::launch) {
    const double work = launch_work(step);
    summary.work += times * work;
    summary.is_large = summary.is_large || work > kLargestKernel;
  } else if (step.kind == Kind::loop) {
    const std::optional<Dim> trips = count_trips(*step.node).likely;
    times *= trips && trips->is_constant() ? static_cast<double>(trips->value()) : kTypicalOpenTrips;
  } else if (step.kind != Kind::copy && step.kind != Kind::branch) {
    summary.is_barrier = true;
  }
  for (const Steps* inner : {&step.first, &step.second}) {
    for (const Step& each : *inner) summarise(program, each, times, summary);
  }
}

class Search {
 public:
  explicit Search(Program& program) : program_(program), steps_(std::move(program.steps)), is_placed_(steps_.size()) {
    std::map<BufferId, std::vector<std::size_t>> readers;  // Since the last write.
    std::map<BufferId, std::size_t> writers;
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      Summary& summary = summaries_.emplace_back();
      summarise(program, steps_[i], 1, summary);
      std::vector<std::size_t>& earlier = after_.emplace_back();
      for (const auto* ids : {&summary.reads, &summary.writes}) {
        for (const BufferId id : *ids) {
          if (const auto writer = writers.find(id); writer != writers.end()) earlier.push_back(writer->second);
        }
      }
      for (const BufferId id : summary.writes) {
        for (const std::size_t reader : std::exchange(readers[id], {})) earlier.push_back(reader);
        writers[id] = i;
      }
      for (const BufferId id : summary.reads) readers[id].push_back(i);
    }
  }

  Steps run() {
    Steps result;
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      if (!is_placed_[i] && !summaries_[i].is_large && summaries_[i].work > 0) group_from(i, result);
      if (!is_placed_[i]) place(i, result);
    }
    return result;
  }

 private:
  // Where a step goes, unless that is a strand: before them all, or after.
  static constexpr int kBefore = -1, kAfter = -2;

  struct Assignment {
    std::map<std::size_t, int> places;
    std::map<int, double> work;  // Of each strand.

    void move(int from, int to) {
      for (auto& [step, place] : places) place = place == from ? to : place;
      if (to >= 0) work[to] += work[from];
      work.erase(from);
    }
  };

  // A step joins the strand that it depends on. Light strands merge, but a step that needs two heavy ones must wait.
  void assign(std::size_t step, Assignment& found) const {
    std::set<int> needed;
    for (const std::size_t earlier : after_[step]) {
      if (!is_placed_[earlier]) needed.insert(found.places.at(earlier));
    }
    needed.erase(kBefore);
    const auto is_heavy = [&](int strand) { return strand >= 0 && found.work.at(strand) >= kLeastStrand; };
    const bool is_large = summaries_[step].is_large;
    int& place = found.places[step];
    if (needed.contains(kAfter) || std::ranges::count_if(needed, is_heavy) > (is_large ? 0 : 1)) {
      place = kAfter;
      return;
    }
    place = is_large ? kBefore : static_cast<int>(step);
    if (!is_large) found.work[place] = summaries_[step].work;
    for (const int strand : needed) found.move(strand, place);
  }

  void group_from(std::size_t first, Steps& result) {
    std::vector<std::size_t> window;
    double work = 0;
    for (std::size_t i = first; i < std::min(steps_.size(), first + kWindow) && !summaries_[i].is_barrier; ++i) {
      if (!is_placed_[i]) window.push_back(i);
      if (!is_placed_[i] && !summaries_[i].is_large) work += summaries_[i].work;
    }
    if (work < 2 * kLeastStrand) return;
    Assignment found;
    for (const std::size_t step : window) assign(step, found);
    std::erase_if(found.work, [](const auto& strand) { return strand.second < kLeastStrand; });
    if (found.work.size() < 2 || !found.work.contains(found.places.at(first))) return;

    // Only what the strands need moves ahead of them.
    std::set<std::size_t> moved;
    for (auto step = window.rbegin(); step != window.rend(); ++step) {
      if (!found.work.contains(found.places.at(*step)) && !moved.contains(*step)) continue;
      moved.insert(*step);
      moved.insert(after_[*step].begin(), after_[*step].end());
    }
    std::erase_if(moved, [&](std::size_t step) { return is_placed_[step]; });
    // The caller may have given one buffer for an input and an output, and some inputs are now read later.
    const bool delays_input = std::ranges::any_of(window, [&](std::size_t step) {
      return (!moved.contains(step) || found.places.at(step) != kBefore) &&
             std::ranges::any_of(summaries_[step].reads,
                                 [&](BufferId id) { return program_.buffers[id].kind == Buffer::Kind::input; });
    });
    Step together{Kind::together};
    std::map<int, std::size_t> numbers;
    for (const std::size_t step : moved) {
      for (const BufferId id : summaries_[step].writes) {
        if (delays_input && program_.buffers[id].kind == Buffer::Kind::output) program_.buffers[id].staged = true;
      }
      const int strand = found.places.at(step);
      if (strand != kBefore && numbers.try_emplace(strand, numbers.size()).second)
        together.first.push_back({Kind::strand});
      place(step, strand == kBefore ? result : together.first[numbers.at(strand)].first);
    }
    result.push_back(std::move(together));
  }

  void place(std::size_t step, Steps& steps) {
    steps.push_back(std::move(steps_[step]));
    is_placed_[step] = true;
  }

  Program& program_;
  Steps steps_;
  std::vector<bool> is_placed_;
  std::vector<Summary> summaries_;
  std::vector<std::vector<std::size_t>> after_;  // For each step, earlier ones that it must follow.
};

}  // namespace

void find_strands(Program& program) { program.steps = Search(program).run(); }

}  // namespace ingot::codegen
