/* Drives a simulated robot in a circle, and follows it with the filter. Each line has the ranges, then the estimate. */
#include <math.h>
#include <stdio.h>

#include "locate.h"

enum { kSteps = 200, kBeacons = 3 };

/* Uniform in [-0.5, 0.5), and the same on every machine. */
static double noise(void) {
  static uint32_t state = 1;
  state = state * 1664525U + 1013904223U;
  return state / 4294967296.0 - 0.5;
}

int main(void) {
  static char memory[locate_MEMORY_BYTES];
  const locate_options options = {.memory = memory, .memory_bytes = sizeof memory};
  locate_model* model = NULL;
  const int status = locate_create(&options, &model);
  if (status != 0) return fprintf(stderr, "%s\n", locate_status_text(status)), 1;

  const double beacons[kBeacons][2] = {{0, 0}, {12, 0}, {6, 10}};
  const double dt = 0.1;
  const double speed = 1;
  const double turn = 0.4;
  double pose[3] = {6, 2, 0.5};
  double estimate[3] = {0};
  for (int step = 0; step < kSteps; ++step) {
    pose[0] += dt * speed * cos(pose[2]);
    pose[1] += dt * speed * sin(pose[2]);
    pose[2] += dt * turn;
    double ranges[kBeacons];
    for (int i = 0; i < kBeacons; ++i) ranges[i] = hypot(beacons[i][0] - pose[0], beacons[i][1] - pose[1]) + noise();
    if (locate_step(model, &speed, &turn, ranges, estimate) != 0)
      return fprintf(stderr, "%s\n", locate_error(model)), 1;
    printf("%.9f %.9f %.9f  %.9f %.9f %.9f\n", ranges[0], ranges[1], ranges[2], estimate[0], estimate[1], estimate[2]);
  }
  printf("# off by %.3f m\n", hypot(estimate[0] - pose[0], estimate[1] - pose[1]));
  locate_destroy(model);
  return 0;
}
