// Kernel launches wait in a queue until the host needs a result. A stretch of the same kernels that comes a second time
// becomes a CUDA graph, which is then launched in their place. Where sizes or pointers have changed, its nodes are
// updated first.
#pragma once

#include <cuda_runtime_api.h>

#include "../core/core.h"
#include "../os/memory.h"
#include "state.h"

namespace ingot_runtime {
namespace {

// A launch is its function, its blocks, the number of its arguments, and a word for each of them. A kernel that takes
// 32 bits reads the low half.
using Word = uint64_t;
constexpr int kHeadWords = 3;

// Every kernel strides over its work, so any number of blocks will do. These are several waves of the largest GPU.
constexpr Index kMostBlocks = 16384;

inline Word word_of(Index size) { return static_cast<Word>(size); }
template <typename T>
inline Word word_of(T* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

// It starts as zeros.
class Launches {
 public:
  bool has_room_for(int arguments) const { return used_ + kHeadWords + arguments <= kWords; }

  template <typename... Arguments>
  void add(const void* function, Index blocks, Arguments... arguments) {
    static_assert(sizeof...(arguments) <= kMostArguments);
    const Word words[] = {word_of(function), word_of(smaller(blocks, kMostBlocks)), sizeof...(arguments),
                          word_of(arguments)...};
    memcpy(words_ + used_, words, sizeof words);
    used_ += kHeadWords + sizeof...(arguments);
    ++count_;
  }

  bool is_empty() const { return count_ == 0; }
  void clear() { used_ = count_ = 0; }

  // Empties the queue into the stream. A stream that the caller is capturing cannot take a graph.
  cudaError_t send(cudaStream_t stream, bool may_replay) {
    cudaGraphExec_t graph = may_replay && count_ >= kShortestReplay ? recall() : nullptr;
    const cudaError_t error =
        graph != nullptr ? cudaGraphLaunch(graph, stream) : each([=](int, const cudaKernelNodeParams& launch) {
          return cudaLaunchKernel(launch.func, launch.gridDim, launch.blockDim, launch.kernelParams, 0, stream);
        });
    clear();
    return error;
  }

  void forget_all() {
    for (Stretch& stretch : stretches_) forget(stretch);
  }

 private:
  static constexpr int kWords = 8192;
  static constexpr int kStretches = 64;
  static constexpr int kShortestReplay = 3;  // A graph costs about as much to launch as two kernels.

  // A graph keeps its place until it has been idle for this many stretches. Otherwise a caller with more stretches than
  // places would build and drop a graph for each.
  static constexpr int kPatience = 16384;

  struct Stretch {
    Word hash;  // Of its functions.
    int64_t last_use;
    int length;
    Word* words;  // As `ready` has them now, and then a node of `graph` for each launch. Null until it has come twice.
    cudaGraph_t graph;
    cudaGraphExec_t ready;

    cudaGraphNode_t* nodes() const { return reinterpret_cast<cudaGraphNode_t*>(words + length); }
  };

  // Calls visit(its first word's place, launch), until one fails.
  template <typename Visit>
  cudaError_t each(Visit visit) {
    void* arguments[kMostArguments];
    cudaError_t error = cudaSuccess;
    for (int at = 0; at != used_ && error == cudaSuccess; at += length_at(at)) {
      for (Word i = 0; i < words_[at + 2]; ++i) arguments[i] = words_ + at + kHeadWords + i;
      cudaKernelNodeParams parameters{};
      parameters.func = reinterpret_cast<void*>(words_[at]);
      parameters.gridDim = dim3(static_cast<unsigned>(words_[at + 1]));
      parameters.blockDim = dim3(kBlockThreads);
      parameters.kernelParams = arguments;
      error = visit(at, parameters);
    }
    return error;
  }

  int length_at(int at) const { return kHeadWords + static_cast<int>(words_[at + 2]); }

  // The graph for the queue, if it has been seen before. If one cannot be made, plain launches do as well.
  cudaGraphExec_t recall() {
    Word hash = 0;
    for (int at = 0; at != used_; at += length_at(at))
      hash = ((hash << 5 | hash >> 59) ^ words_[at]) * 0x9e3779b97f4a7c15U;
    ++uses_;
    Stretch* spare = nullptr;
    for (Stretch& stretch : stretches_) {
      if (stretch.hash == hash && stretch.length == used_) return bring_up_to_date(stretch);
      const bool may_go = stretch.words == nullptr || uses_ - stretch.last_use > kPatience;
      if (may_go && (spare == nullptr || stretch.last_use < spare->last_use)) spare = &stretch;
    }
    if (spare != nullptr) {
      forget(*spare);
      *spare = {hash, uses_, used_, nullptr, nullptr, nullptr};
    }
    return nullptr;
  }

  cudaGraphExec_t bring_up_to_date(Stretch& stretch) {
    stretch.last_use = uses_;
    if (stretch.words != nullptr && (stretch.ready == nullptr || !has_same_functions(stretch))) return nullptr;
    if ((stretch.words == nullptr ? build(stretch) : update(stretch)) == cudaSuccess) {
      memcpy(stretch.words, words_, used_ * sizeof(Word));
    } else {
      cudaGetLastError();
      drop_graph(stretch);
    }
    return stretch.ready;
  }

  bool has_same_functions(const Stretch& stretch) const {
    int at = 0;
    while (at != used_ && stretch.words[at] == words_[at]) at += length_at(at);
    return at == used_;
  }

  cudaError_t build(Stretch& stretch) {
    stretch.words = static_cast<Word*>(allocate(used_ * sizeof(Word) + count_ * sizeof(cudaGraphNode_t)));
    if (stretch.words == nullptr) return cudaErrorMemoryAllocation;
    cudaGraph_t graph = nullptr;
    if (const cudaError_t error = cudaGraphCreate(&graph, 0)) return error;
    stretch.graph = graph;
    cudaGraphNode_t* next = stretch.nodes();
    cudaError_t error = each([&](int at, const cudaKernelNodeParams& launch) {
      cudaGraphNode_t* const node = next++;
      return cudaGraphAddKernelNode(node, graph, at > 0 ? node - 1 : nullptr, at > 0 ? 1 : 0, &launch);
    });
    cudaGraphExec_t ready = nullptr;
    if (error == cudaSuccess) error = cudaGraphInstantiateWithFlags(&ready, graph, 0);
    if (error == cudaSuccess) stretch.ready = ready;
    return error;
  }

  // Launches of the graph that are already in a stream keep their parameters.
  cudaError_t update(const Stretch& stretch) {
    const cudaGraphNode_t* next = stretch.nodes();
    return each([&](int at, const cudaKernelNodeParams& launch) {
      const cudaGraphNode_t* const node = next++;
      const bool is_same = memcmp(stretch.words + at, words_ + at, length_at(at) * sizeof(Word)) == 0;
      return is_same ? cudaSuccess : cudaGraphExecKernelNodeSetParams(stretch.ready, *node, &launch);
    });
  }

  // CUDA keeps a graph that is running until it has finished.
  static void drop_graph(Stretch& stretch) {
    if (stretch.ready != nullptr) cudaGraphExecDestroy(stretch.ready);
    if (stretch.graph != nullptr) cudaGraphDestroy(stretch.graph);
    stretch.ready = nullptr;
    stretch.graph = nullptr;
  }

  static void forget(Stretch& stretch) {
    drop_graph(stretch);
    deallocate(stretch.words);
    stretch = {};
  }

  Word words_[kWords];
  int used_;
  int count_;
  Stretch stretches_[kStretches];
  int64_t uses_;
};

}  // namespace
}  // namespace ingot_runtime
