/* A Windows program with two models in it: `a`, which is linked in, and `b`, which is a DLL with external weights. */
#include <windows.h>
/* Its macros must not trouble the models' headers. */
#include <stdio.h>
#include <string.h>
#include <xmmintrin.h>

#include "a.h"
#include "b.h"

#define CHECK(condition) \
  if (!(condition)) return printf("line %d: %s\n", __LINE__, #condition), 1

enum { kCount = 200000 };
static float x[kCount], y[kCount];

static int check_threads_and_denormals(void) {
  a_options options = {.threads = 3, .flush_denormals = 1};
  a_model* model;
  a_g_dims dims = {kCount};
  for (int i = 0; i < kCount; ++i) x[i] = i % 2 ? 1e-40f : (float)i;
  CHECK(a_create(&options, &model) == 0);
  const unsigned mode = _mm_getcsr();
  for (int round = 0; round < 3; ++round) {
    CHECK(a_g(model, &dims, x, y) == 0 && _mm_getcsr() == mode);
    Sleep(20); /* The workers go to sleep, and the next call wakes them. */
  }
  for (int i = 0; i < kCount; ++i) CHECK(y[i] == (i % 2 ? 0 : 3.0f * (float)i));
  a_destroy(model);
  return 0;
}

static int check_checkpoints(b_model* model, const char* path) {
  const float one[2] = {1, 1};
  float sum[2];
  CHECK(b_g(model, one, sum) == 0 && b_save(model, path) == 0);
  CHECK(b_g(model, one, sum) == 0 && b_save(model, path) == 0);
  CHECK(b_reset(model) == 0 && b_load(model, path) == 0);
  CHECK(b_g(model, one, sum) == 0 && sum[0] == 3 * 5 && sum[1] == 3 * 7);
  return b_reset(model);
}

int main(int count, char** words) {
  b_model* model;
  CHECK(count == 2 && check_threads_and_denormals() == 0 && b_create(NULL, &model) == 0);
  CHECK(check_checkpoints(model, "мои модели/状態.safetensors") == 0);
  CHECK(check_checkpoints(model, words[1]) == 0);
  CHECK(b_load(model, "absent") == b_file_error && strstr(b_error(model), "No such file"));
  CHECK(b_save(model, "\xe9t\xe9") == b_file_error && strstr(b_error(model), "not UTF-8"));
  CHECK(b_save(model, "мои модели") == b_file_error && strstr(b_error(model), "not a regular file"));

  /* A file that another program holds cannot be replaced, and stays as it was. */
  HANDLE held =
      CreateFileW(L"мои модели/状態.safetensors", GENERIC_READ, FILE_SHARE_READ, NULL, OPEN_EXISTING, 0, NULL);
  CHECK(held != INVALID_HANDLE_VALUE && b_save(model, "мои модели/状態.safetensors") == b_file_error);
  CloseHandle(held);
  b_destroy(model);
  return 0;
}
