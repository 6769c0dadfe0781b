/* Prints the faces in PPM images of any size, through the library that Ingot compiles from faces.ingot. */
#define _POSIX_C_SOURCE 199309L
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "faces.h"

enum { kMostFaces = 1000, kLongestSide = 1 << 15, kCalls = 5 };
static const float kScoreThreshold = 0.6F, kIouThreshold = 0.3F;

/* A binary PPM file with 8 bits a colour and no comments. Gives NULL for any other. */
static uint8_t* read_image(const char* path, int* width, int* height) {
  FILE* file = fopen(path, "rb");
  if (file == NULL) return NULL;
  int brightest = 0;
  uint8_t* pixels = NULL;
  if (fscanf(file, "P6 %5d %5d %5d%*c", width, height, &brightest) == 3 && brightest == 255 && *width > 0 &&
      *height > 0 && *width <= kLongestSide && *height <= kLongestSide) {
    const size_t bytes = (size_t)*width * (size_t)*height * 3;
    pixels = malloc(bytes);
    if (pixels != NULL && fread(pixels, 1, bytes, file) != bytes) {
      free(pixels);
      pixels = NULL;
    }
  }
  fclose(file);
  return pixels;
}

static double milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static int print_faces(faces_model* model, const char* path) {
  static float boxes[kMostFaces][4], scores[kMostFaces], landmarks[kMostFaces][10];
  int width = 0, height = 0;
  uint8_t* image = read_image(path, &width, &height);
  if (image == NULL) {
    fprintf(stderr, "error: cannot read %s as a binary PPM image\n", path);
    return 0;
  }
  /* The first call at a larger size also grows the instance's memory, so the time is the best of a few. */
  faces_detect_dims dims = {.height = height, .width = width};
  int status = faces_ok;
  double best = 0;
  for (int call = 0; call < kCalls && status == faces_ok; ++call) {
    const double start = milliseconds();
    status = faces_detect(model, &dims, image, &kScoreThreshold, &kIouThreshold, boxes[0], scores, landmarks[0]);
    const double taken = milliseconds() - start;
    if (call == 0 || taken < best) best = taken;
  }
  free(image);
  if (status != faces_ok) {
    fprintf(stderr, "error: %s\n", faces_error(model));
    return 0;
  }
  printf("%s: %d faces in %dx%d pixels, in %.2f ms\n", path, (int)dims.faces, width, height, best);
  for (int face = 0; face < dims.faces; ++face) {
    printf("  %.6f ", scores[face]);
    for (int i = 0; i < 4; ++i) printf(" %.4f", boxes[face][i]);
    printf(" ");
    for (int i = 0; i < 10; ++i) printf(" %.4f", landmarks[face][i]);
    printf("\n");
  }
  return 1;
}

int main(int argc, char** argv) {
  if (argc < 2) {
    fprintf(stderr, "usage: %s image.ppm...\n", argv[0]);
    return 2;
  }
  faces_model* model = NULL;
  const int status = faces_create(NULL, &model);
  if (status != faces_ok) {
    fprintf(stderr, "error: %s\n", faces_status_text(status));
    return 1;
  }
  int ok = 1;
  for (int i = 1; i < argc && ok; ++i) ok = print_faces(model, argv[i]);
  faces_destroy(model);
  return ok ? 0 : 1;
}
