// Kernel launches wait in a queue until the host needs a result. A stretch of them that comes a second time, with the
// same sizes and pointers, becomes a CUDA graph, which is then launched in their place.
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

  void clear() { used_ = count_ = 0; }

  // Empties the queue into the stream. A stream that the caller is capturing cannot take a graph.
  cudaError_t send(cudaStream_t stream, bool may_replay) {
    cudaGraphExec_t graph = may_replay && count_ >= kShortestReplay ? recall() : nullptr;
    const cudaError_t error =
        graph != nullptr ? cudaGraphLaunch(graph, stream) : each([=](const cudaKernelNodeParams& launch) {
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

  struct Stretch {
    Word hash;
    int64_t last_use;
    int length;
    Word* words;  // Null until it has come twice.
    cudaGraphExec_t graph;
  };

  template <typename Visit>
  cudaError_t each(Visit visit) {
    void* arguments[kMostArguments];
    cudaError_t error = cudaSuccess;
    for (Word* launch = words_; launch != words_ + used_ && error == cudaSuccess; launch += kHeadWords + launch[2]) {
      for (Word i = 0; i < launch[2]; ++i) arguments[i] = launch + kHeadWords + i;
      cudaKernelNodeParams parameters{};
      parameters.func = reinterpret_cast<void*>(launch[0]);
      parameters.gridDim = dim3(static_cast<unsigned>(launch[1]));
      parameters.blockDim = dim3(kBlockThreads);
      parameters.kernelParams = arguments;
      error = visit(parameters);
    }
    return error;
  }

  // The graph for the queue, if it has been seen before. If one cannot be made, plain launches do as well.
  cudaGraphExec_t recall() {
    const size_t bytes = used_ * sizeof(Word);
    Word hash = 0;
    for (int i = 0; i < used_; ++i) hash = ((hash << 5 | hash >> 59) ^ words_[i]) * 0x9e3779b97f4a7c15U;
    Stretch* oldest = stretches_;
    for (Stretch& stretch : stretches_) {
      if (stretch.last_use < oldest->last_use) oldest = &stretch;
      if (stretch.hash != hash || stretch.length != used_) continue;
      stretch.last_use = ++uses_;
      if (stretch.words == nullptr) {
        stretch.words = static_cast<Word*>(allocate(bytes));
        if (stretch.words == nullptr) return nullptr;
        memcpy(stretch.words, words_, bytes);
        stretch.graph = build();
      }
      return memcmp(stretch.words, words_, bytes) == 0 ? stretch.graph : nullptr;
    }
    forget(*oldest);
    *oldest = {hash, ++uses_, used_, nullptr, nullptr};
    return nullptr;
  }

  cudaGraphExec_t build() {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t ready = nullptr;
    cudaGraphNode_t last = nullptr;
    cudaError_t error = cudaGraphCreate(&graph, 0);
    if (error == cudaSuccess) {
      error = each([&](const cudaKernelNodeParams& launch) {
        cudaGraphNode_t before = last;
        return cudaGraphAddKernelNode(&last, graph, before != nullptr ? &before : nullptr, before != nullptr ? 1 : 0,
                                      &launch);
      });
      if (error == cudaSuccess) error = cudaGraphInstantiateWithFlags(&ready, graph, 0);
      cudaGraphDestroy(graph);
    }
    if (error != cudaSuccess) cudaGetLastError();
    return error == cudaSuccess ? ready : nullptr;
  }

  // CUDA keeps a graph that is running until it has finished.
  static void forget(Stretch& stretch) {
    if (stretch.graph != nullptr) cudaGraphExecDestroy(stretch.graph);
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
