/* Trains spiral.ingot on any number of MPI processes, each on its share of every batch.
   Usage: mpirun -n PROCESSES train [WEIGHTS.txt] */
#include <limits.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "spiral.h"

enum { kBatch = 96, kSteps = 300, kArms = 3, kHidden = 64 };

/* All that Ingot needs to know of MPI. */
static int add_over_processes(void* user, void* data, size_t count, const char* dtype, void* stream) {
  (void)stream; /* Only a CUDA library has one. */
  const int is_single = strcmp(dtype, "f32") == 0;
  if (!is_single && strcmp(dtype, "f64") != 0) return MPI_ERR_TYPE;
  if (count > INT_MAX) return MPI_ERR_COUNT;
  return MPI_Allreduce(MPI_IN_PLACE, data, (int)count, is_single ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM, *(MPI_Comm*)user);
}

/* The others would wait for ever for a process that has only stopped calling. */
static void stop_all(const char* reason) {
  fprintf(stderr, "train: %s\n", reason);
  MPI_Abort(MPI_COMM_WORLD, 1);
  exit(1);
}

/* Example `number` of an endless data set. */
static void make_example(long number, float* point, int64_t* arm) {
  const double radius = 0.1 + 0.9 * fmod(0.6180339887 * (double)number, 1);
  *arm = number % kArms;
  const double angle = 2.0943951 * (double)*arm + 4 * radius + 0.6 * fmod(0.4142135624 * (double)number, 1);
  point[0] = (float)(radius * cos(angle));
  point[1] = (float)(radius * sin(angle));
}

static void write_weights(spiral_model* model, const char* path) {
  float weights[kHidden * kArms];
  if (spiral_get(model, "w2", weights, sizeof weights) != spiral_ok) stop_all(spiral_error(model));
  FILE* file = fopen(path, "w");
  if (file == NULL) stop_all("cannot create the file for the weights");
  for (int i = 0; i < kHidden * kArms; ++i) fprintf(file, "%.9g\n", weights[i]);
  if (fclose(file) != 0) stop_all("cannot write the weights");
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm everyone = MPI_COMM_WORLD;
  int rank = 0, processes = 1;
  MPI_Comm_rank(everyone, &rank);
  MPI_Comm_size(everyone, &processes);
  if (kBatch % processes != 0) stop_all("the number of processes must divide the batch of 96");

  spiral_options options = {0};
  options.all_reduce = add_over_processes;
  options.user = &everyone;
  spiral_model* model;
  const int status = spiral_create(&options, &model);
  if (status != spiral_ok) stop_all(spiral_status_text(status));

  spiral_train_dims dims = {0};
  dims.batch = kBatch / processes;
  for (long step = 0; step <= kSteps; ++step) {
    float points[kBatch][2], loss;
    int64_t arms[kBatch];
    for (long i = 0; i < dims.batch; ++i) make_example(step * kBatch + rank * dims.batch + i, points[i], &arms[i]);
    if (spiral_train(model, &dims, points[0], arms, &loss) != spiral_ok) stop_all(spiral_error(model));
    if (rank == 0 && step % 50 == 0) printf("step %3ld: loss %.6f\n", step, loss);
  }
  if (rank == processes - 1 && argc > 1) write_weights(model, argv[1]);
  spiral_destroy(model);
  return MPI_Finalize();
}
