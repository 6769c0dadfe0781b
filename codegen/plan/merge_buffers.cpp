// Merges buffers as a register allocator coalesces registers: two that are related, by a copy or by a kernel that can
// work in place, become one unless either is written while the other is still needed.
#include <algorithm>
#include <numeric>
#include <set>

#include "codegen/kernel/library.h"
#include "codegen/plan/occupancy.h"
#include "codegen/plan/program.h"

namespace ingot::codegen {
namespace {

using Kind = Step::Kind;
using Buffers = std::set<BufferId>;

// The buffers that are still needed, on a walk backwards. It notes its changes, so that a branch or a loop costs what
// it touches and not a copy of all that is live around it.
class Live {
 public:
  explicit Live(const std::vector<Buffer>& buffers) : since_(buffers.size(), kDead), occupancies_(buffers.size()) {
    for (const Buffer& buffer : buffers) is_input_.push_back(buffer.kind == Buffer::Kind::input);
  }

  bool contains(BufferId id) const { return since_[id] != kDead; }
  bool has_input() const { return inputs_ > 0; }

  void set(BufferId id, bool live) {
    if (live == contains(id)) return;
    changes_.emplace_back(id, !live);
    if (is_input_[id]) inputs_ += live ? 1 : -1;
    if (!live) occupancies_[id].add_need(since_[id], writes_);
    since_[id] = live ? writes_ : kDead;
  }

  std::size_t now() const { return changes_.size(); }

  // Each buffer that has changed since then, and whether it was live then.
  std::map<BufferId, bool> as_at(std::size_t moment) const {
    std::map<BufferId, bool> states;
    for (std::size_t i = moment; i < changes_.size(); ++i) states.insert(changes_[i]);
    return states;
  }

  // Records a write that clashes with all that is live, except `twins`.
  void write(BufferId id, const Buffers& twins) {
    for (const BufferId twin : twins) {
      if (contains(twin)) occupancies_[twin].add_need(std::exchange(since_[twin], writes_ + 1), writes_);
    }
    occupancies_[id].add_write(writes_++);
  }

  void clash_with_last_write(BufferId id) { occupancies_[id].add_need(writes_ - 1, writes_); }

  std::vector<Occupancy> finish() {
    for (BufferId id = 0; id < std::ssize(since_); ++id) set(id, false);
    return std::move(occupancies_);
  }

 private:
  static constexpr int kDead = -1;

  std::vector<int> since_;  // The count of writes when each became live.
  std::vector<bool> is_input_;
  std::vector<std::pair<BufferId, bool>> changes_;
  std::vector<Occupancy> occupancies_;
  int inputs_ = 0;
  int writes_ = 0;
};

class DisjointSets {
 public:
  explicit DisjointSets(std::size_t count) : parents_(count) { std::iota(parents_.begin(), parents_.end(), 0); }

  BufferId find(BufferId member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }
  void unite(BufferId root, BufferId other) { parents_[find(other)] = find(root); }

 private:
  std::vector<BufferId> parents_;
};

struct Affinity {
  BufferId from;
  BufferId to;
  bool is_copy;
  int loop_depth;
};

// Which of its buffers a launch, a copy or an all_reduce gives new values.
std::vector<std::size_t> places_written(const Step& step) {
  if (step.kind != Kind::launch) return {step.buffers.size() - 1};
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < step.buffers.size(); ++i) {
    if (step.kernel->parameters[i].role == Parameter::Role::output) places.push_back(i);
  }
  return places;
}

bool is_read(const Parameter& parameter) {
  return parameter.role == Parameter::Role::input || parameter.role == Parameter::Role::prepared;
}

class Merger {
 public:
  explicit Merger(Program& program) : program_(program), buffers_(program.buffers), merged_(buffers_.size()) {}

  void run() {
    for (BufferId id = 0; id < std::ssize(buffers_); ++id) {
      if (buffers_[id].kind == Buffer::Kind::variable) variables_.push_back(id);
    }
    walk_program(Goal::affinities);
    std::reverse(affinities_.begin(), affinities_.end());
    find_twins(program_.steps);
    occupancies_ = walk_program(Goal::clashes).finish();
    // Copies matter more than memory, and those in loops most.
    for (const bool copies : {true, false}) {
      for (int depth = deepest_; depth >= 0; --depth) {
        for (const Affinity& affinity : affinities_) {
          if (affinity.is_copy == copies && affinity.loop_depth == depth) try_merge(affinity);
        }
      }
    }
    rename(program_.steps);
  }

 private:
  bool is_writable(BufferId id) const { return buffers_[id].kind != Buffer::Kind::input && !is_fixed(id); }
  bool is_fixed(BufferId id) const {
    return buffers_[id].kind == Buffer::Kind::weight || buffers_[id].kind == Buffer::Kind::derived;
  }

  // What a walk notes besides liveness.
  enum class Goal : std::uint8_t { nothing, affinities, clashes };

  void relate(BufferId from, BufferId to, bool is_copy) {
    affinities_.push_back({from, to, is_copy, loop_depth_});
    deepest_ = std::max(deepest_, loop_depth_);
  }

  // Follows chains of copies along straight stretches.
  void find_twins(const Steps& steps) {
    std::map<BufferId, std::shared_ptr<Buffers>> holders;  // For a buffer, all that hold the same value.
    for (const Step& step : steps) {
      if (step.kind == Kind::branch || step.kind == Kind::loop) {
        find_twins(step.first);
        find_twins(step.second);
        holders.clear();
      }
      if (step.kind != Kind::copy && step.kind != Kind::launch && step.kind != Kind::all_reduce) continue;
      for (const std::size_t i : places_written(step)) {
        if (const auto old = holders.extract(step.buffers[i])) old.mapped()->erase(step.buffers[i]);
      }
      if (step.kind != Kind::copy) continue;
      const BufferId written = step.buffers.back();
      std::shared_ptr<Buffers>& group = holders[step.buffers[0]];
      if (!group) group = std::make_shared<Buffers>(Buffers{step.buffers[0]});
      twins_[&step] = *group;
      group->insert(written);
      holders[written] = group;
    }
  }

  void use(BufferId id, Live& live) {
    if (!is_fixed(id)) live.set(id, true);
  }

  // `twins` already hold the value, so they may share it. A caller's input must not be written even so.
  void define(BufferId id, Live& live, Goal goal, const Buffers& twins = {}) {
    live.set(id, false);
    if (goal != Goal::clashes) return;
    if (live.has_input()) buffers_[id].staged = true;
    live.write(id, twins);
  }

  // A call that fails here leaves the variables as the program has written them so far.
  void may_fail(Live& live) {
    for (const BufferId id : variables_) use(id, live);
  }

  Live walk_program(Goal goal) {
    Live live(buffers_);
    for (BufferId id = 0; id < std::ssize(buffers_); ++id) {
      if (buffers_[id].kind == Buffer::Kind::variable || buffers_[id].kind == Buffer::Kind::output) use(id, live);
    }
    walk(program_.steps, live, goal);
    return live;
  }

  // Turns what is live after the steps into what is live before them.
  void walk(const Steps& steps, Live& live, Goal goal) {
    for (auto position = steps.rbegin(); position != steps.rend(); ++position) {
      const Step& step = *position;
      if (step.kind == Kind::launch) {
        walk_launch(step, live, goal);
      } else if (step.kind == Kind::copy) {
        if (goal == Goal::affinities && is_writable(step.buffers[0])) relate(step.buffers[0], step.buffers[1], true);
        define(step.buffers[1], live, goal, twins_[&step]);
        use(step.buffers[0], live);
      } else if (step.kind == Kind::branch) {
        walk_branch(step, live, goal);
      } else if (step.kind == Kind::loop) {
        walk_loop(step, live, goal);
      } else if (step.kind == Kind::all_reduce) {
        may_fail(live);  // With the buffer half written, so that must not be a variable's.
        define(step.buffers[0], live, goal);
        use(step.buffers[0], live);
      } else {
        for (const BufferId id : step.buffers) use(id, live);
        if (step.kind != Kind::set_sizes && step.node->op != Op::print) may_fail(live);
      }
    }
  }

  void walk_launch(const Step& step, Live& live, Goal goal) {
    const Kernel& kernel = *step.kernel;
    const bool faults = contains<Lookup>(kernel.body) || uses_strings(kernel);
    if (faults && !contains<Stop>(kernel.body)) may_fail(live);
    const std::vector<std::size_t> outputs = places_written(step);
    // They clash with each other, even if nothing goes on to read one.
    for (const std::size_t place : std::span(outputs).subspan(1)) use(step.buffers[place], live);
    for (const std::size_t place : outputs) walk_output(step, place, live, goal);
    for (std::size_t i = 0; i < step.buffers.size(); ++i) {
      if (is_read(kernel.parameters[i])) use(step.buffers[i], live);
    }
    if (kernel.updates) use(step.buffers.back(), live);
    if (faults) may_fail(live);
  }

  void walk_output(const Step& step, std::size_t place, Live& live, Goal goal) {
    const std::vector<Parameter>& parameters = step.kernel->parameters;
    const BufferId output = step.buffers[place];
    define(output, live, goal);
    // Of the inputs that end here and could give the output their memory, the latest is the likeliest to be in cache.
    BufferId donor = -1;
    for (std::size_t i = 0; i < step.buffers.size(); ++i) {
      const BufferId id = step.buffers[i];
      if (!is_read(parameters[i])) continue;
      if (!parameters[i].heirs.contains(parameters[place].name)) {
        if (goal == Goal::clashes) live.clash_with_last_write(id);
        if (goal == Goal::clashes && buffers_[id].kind == Buffer::Kind::input) buffers_[output].staged = true;
      } else if (is_writable(id) && !live.contains(id) && buffers_[id].bytes == buffers_[output].bytes) {
        donor = std::max(donor, id);
      }
    }
    if (goal == Goal::affinities && donor >= 0) relate(donor, output, false);
  }

  void walk_branch(const Step& step, Live& live, Goal goal) {
    const std::size_t after = live.now();
    walk(step.first, live, goal);
    std::map<BufferId, bool> before_first = live.as_at(after);
    for (auto& [changed, state] : before_first) live.set(changed, std::exchange(state, live.contains(changed)));
    walk(step.second, live, goal);
    before_first.merge(live.as_at(after));  // What only the second has changed, the first leaves as it was.
    for (const auto& [changed, state] : before_first) {
      if (state) live.set(changed, true);
    }
    use(step.buffers[0], live);
  }

  void walk_loop(const Step& step, Live& live, Goal goal) {
    const std::size_t after = live.now();
    const auto trip = [&](Goal trip_goal) {
      walk(step.second, live, trip_goal);
      for (const auto& [changed, state] : live.as_at(after)) {
        if (state) live.set(changed, true);
      }
      use(step.buffers[0], live);
      walk(step.first, live, trip_goal);
    };
    ++loop_depth_;
    // One trip finds all that is live at the loop's head.
    trip(Goal::nothing);
    if (goal != Goal::nothing) trip(goal);
    --loop_depth_;
  }

  void try_merge(const Affinity& affinity) {
    BufferId kept = merged_.find(affinity.from), gone = merged_.find(affinity.to);
    if (buffers_[kept].kind == Buffer::Kind::temporary && buffers_[gone].kind != Buffer::Kind::temporary)
      std::swap(kept, gone);
    if (kept == gone || buffers_[gone].kind != Buffer::Kind::temporary) return;
    Buffer& buffer = buffers_[kept];
    if (buffer.kind != Buffer::Kind::temporary && !provably_less_equal(buffers_[gone].bytes, buffer.bytes)) return;
    // Working in the caller's memory early saves nothing, as it makes the output need staging.
    if (buffer.kind == Buffer::Kind::output && !affinity.is_copy) return;
    if (occupancies_[kept].clashes_with(occupancies_[gone])) return;
    merged_.unite(kept, gone);
    occupancies_[kept].absorb(std::move(occupancies_[gone]));
    buffer.bytes = max(buffer.bytes, buffers_[gone].bytes);
    buffer.staged = buffer.staged || buffers_[gone].staged;
  }

  void rename(Steps& steps) {
    for (Step& step : steps) {
      for (BufferId& id : step.buffers) id = merged_.find(id);
      rename(step.first);
      rename(step.second);
    }
  }

  Program& program_;
  std::vector<Buffer>& buffers_;
  std::vector<Affinity> affinities_;
  std::vector<BufferId> variables_;
  std::map<const Step*, Buffers> twins_;  // For each copy, the buffers that hold its source's value.
  DisjointSets merged_;
  std::vector<Occupancy> occupancies_;
  int loop_depth_ = 0;
  int deepest_ = 0;
};

}  // namespace

void merge_buffers(Program& program) {
  Merger(program).run();
  for (Buffer& buffer : program.buffers) buffer.staged = buffer.staged && buffer.kind == Buffer::Kind::output;
}

}  // namespace ingot::codegen
