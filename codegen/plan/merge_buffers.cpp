// Merges buffers as a register allocator coalesces registers: two that are related, by a copy or by a kernel that can
// work in place, become one unless either is written while the other is still needed.
#include <algorithm>
#include <numeric>
#include <set>

#include "codegen/plan/program.h"

namespace ingot::codegen {
namespace {

using Kind = Step::Kind;
using Live = std::set<BufferId>;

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

class Merger {
 public:
  explicit Merger(Program& program)
      : program_(program),
        buffers_(program.buffers),
        families_(buffers_.size()),
        merged_(buffers_.size()),
        clashes_(buffers_.size()) {}

  void run() {
    find_affinities(program_.steps, 0);
    find_twins(program_.steps);
    Live live;
    for (BufferId id = 0; id < std::ssize(buffers_); ++id) {
      if (buffers_[id].kind == Buffer::Kind::variable) variables_.push_back(id);
      if (buffers_[id].kind == Buffer::Kind::variable || buffers_[id].kind == Buffer::Kind::output) live.insert(id);
    }
    walk(program_.steps, live, true);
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
  bool is_writable(BufferId id) const {
    return buffers_[id].kind != Buffer::Kind::input && buffers_[id].kind != Buffer::Kind::weight;
  }

  void find_affinities(const Steps& steps, int depth) {
    deepest_ = std::max(deepest_, depth);
    for (const Step& step : steps) {
      for (std::size_t i = 0; i + 1 < step.buffers.size() && (step.kind == Kind::copy || step.kind == Kind::launch);
           ++i) {
        const BufferId from = step.buffers[i], to = step.buffers.back();
        const bool is_copy = step.kind == Kind::copy;
        if (!is_writable(from) ||
            !(is_copy || (step.kernel->parameters[i].in_place && buffers_[from].bytes == buffers_[to].bytes)))
          continue;
        affinities_.push_back({from, to, is_copy, depth});
        families_.unite(from, to);
      }
      for (const Steps* inner : {&step.first, &step.second})
        find_affinities(*inner, depth + (step.kind == Kind::loop ? 1 : 0));
    }
  }

  // Follows chains of copies along straight stretches.
  void find_twins(const Steps& steps) {
    std::map<BufferId, std::shared_ptr<Live>> holders;  // For a buffer, all that hold the same value.
    for (const Step& step : steps) {
      if (step.kind == Kind::branch || step.kind == Kind::loop) {
        find_twins(step.first);
        find_twins(step.second);
        holders.clear();
      }
      if (step.kind != Kind::copy && step.kind != Kind::launch) continue;
      const BufferId written = step.buffers.back();
      if (const auto old = holders.extract(written)) old.mapped()->erase(written);
      if (step.kind == Kind::launch) continue;
      std::shared_ptr<Live>& group = holders[step.buffers[0]];
      if (!group) group = std::make_shared<Live>(Live{step.buffers[0]});
      twins_[&step] = *group;
      group->insert(written);
      holders[written] = group;
    }
  }

  void clash(BufferId written, BufferId needed) {
    if (buffers_[needed].kind == Buffer::Kind::input) buffers_[written].staged = true;
    // Only relatives are ever merged, which keeps these sets small.
    if (written == needed || families_.find(written) != families_.find(needed)) return;
    clashes_[written].insert(needed);
    clashes_[needed].insert(written);
  }

  void use(BufferId id, Live& live) const {
    if (buffers_[id].kind != Buffer::Kind::weight) live.insert(id);
  }

  // A call that fails here leaves the variables as the program has written them so far.
  void may_fail(Live& live) const { live.insert(variables_.begin(), variables_.end()); }

  // Turns what is live after the steps into what is live before them.
  void walk(const Steps& steps, Live& live, bool record) {
    for (auto position = steps.rbegin(); position != steps.rend(); ++position) {
      const Step& step = *position;
      if (step.kind == Kind::launch) {
        walk_launch(step, live, record);
      } else if (step.kind == Kind::copy) {
        live.erase(step.buffers[1]);
        for (auto id = live.begin(); record && id != live.end(); ++id) {
          // Buffers may share one value, but a caller's input must not be written while it is still needed.
          if (!twins_.at(&step).contains(*id) || !is_writable(*id)) clash(step.buffers[1], *id);
        }
        use(step.buffers[0], live);
      } else if (step.kind == Kind::branch) {
        Live other = live;
        walk(step.first, live, record);
        walk(step.second, other, record);
        live.merge(other);
        use(step.buffers[0], live);
      } else if (step.kind == Kind::loop) {
        walk_loop(step, live, record);
      } else {
        for (const BufferId id : step.buffers) use(id, live);
        if (step.kind != Kind::set_sizes && step.node->op != Op::print) may_fail(live);
      }
    }
  }

  void walk_launch(const Step& step, Live& live, bool record) {
    const Kernel& kernel = *step.kernel;
    const bool faults = contains(kernel.body, Statement::Kind::lookup);
    if (faults && !contains(kernel.body, Statement::Kind::stop)) may_fail(live);
    const BufferId output = step.buffers.back();
    live.erase(output);
    for (auto id = live.begin(); record && id != live.end(); ++id) clash(output, *id);
    for (std::size_t i = 0; i < step.buffers.size(); ++i) {
      if (kernel.parameters[i].role != Parameter::Role::input) continue;
      if (record && !kernel.parameters[i].in_place) clash(output, step.buffers[i]);
      use(step.buffers[i], live);
    }
    if (kernel.updates) use(output, live);
    if (faults) may_fail(live);
  }

  void walk_loop(const Step& step, Live& live, bool record) {
    const Live after = std::exchange(live, {});
    // One trip from nothing finds all that is live at the loop's head.
    for (int trip = 0; trip < (record ? 2 : 1); ++trip) {
      walk(step.second, live, trip == 1);
      live.insert(after.begin(), after.end());
      use(step.buffers[0], live);
      walk(step.first, live, trip == 1);
    }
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
    const bool fewer_kept = clashes_[kept].size() < clashes_[gone].size();
    for (const BufferId other : clashes_[fewer_kept ? kept : gone]) {
      if (merged_.find(other) == (fewer_kept ? gone : kept)) return;
    }
    merged_.unite(kept, gone);
    if (fewer_kept) std::swap(clashes_[kept], clashes_[gone]);
    clashes_[kept].merge(clashes_[gone]);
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
  std::map<const Step*, Live> twins_;  // For each copy, the buffers that hold its source's value.
  DisjointSets families_;              // Buffers that affinities connect.
  DisjointSets merged_;
  std::vector<std::set<BufferId>> clashes_;
  int deepest_ = 0;
};

}  // namespace

void merge_buffers(Program& program) {
  Merger(program).run();
  for (Buffer& buffer : program.buffers) buffer.staged = buffer.staged && buffer.kind == Buffer::Kind::output;
}

}  // namespace ingot::codegen
