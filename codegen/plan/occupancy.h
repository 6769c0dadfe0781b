// When each buffer is written and when it is needed, which tells whether two can be one. Time is counted in writes, so
// this takes room in proportion to the program, however many buffers are live together.
#pragma once

#include <map>
#include <set>

namespace ingot::codegen {

class Occupancy {
 public:
  void add_write(int time) { writes_.insert(time); }
  void add_need(int begin, int end);  // It must survive the writes in [begin, end).

  // Whether either is written while the other is needed.
  bool clashes_with(const Occupancy& other) const;
  void absorb(Occupancy other);

 private:
  std::size_t size() const { return writes_.size() + needs_.size(); }

  std::set<int> writes_;
  std::map<int, int> needs_;  // From the end of each stretch to its beginning. They do not touch.
};

}  // namespace ingot::codegen
