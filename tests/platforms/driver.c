/* Calls the library of broad.ingot on any target, with no heap, and writes each output as a line of hexadecimal. */
#include <string.h>

#include "broad.h"
#include "inputs.h" /* image, keys and kKeys. */

#ifdef ON_BOARD
#include "board.h"
#else
#include <stdio.h>
static void board_write(const char* text, size_t length) { fwrite(text, 1, length, stdout); }
#endif

static char memory[96 * 1024];

static void print(void* user, const char* text, size_t length) {
  (void)user;
  board_write(text, length);
}

static void write_line(const char* text) {
  board_write(text, strlen(text));
  board_write("\n", 1);
}

static void write_bytes(const void* data, int64_t count, size_t width) {
  for (size_t i = 0; i < (size_t)count * width; ++i) {
    const unsigned char byte = ((const unsigned char*)data)[i];
    const char digits[] = {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
    board_write(digits, 2);
  }
  write_line("");
}

static int step(broad_model* model, int64_t batch, int64_t n) {
  float p[2 * 24], running[24];
  uint16_t halves[2 * 8];
  int64_t ordered[kKeys], positive[kKeys];
  int32_t small;
  double root[kKeys];
  broad_step_dims dims = {.batch = batch, .n = n};
  if (broad_step(model, &dims, image, keys, p, running, halves, ordered, positive, &small, root) != 0) {
    write_line(broad_error(model));
    return 1;
  }
  write_bytes(p, batch * 24, sizeof *p);
  write_bytes(running, 24, sizeof *running);
  write_bytes(halves, batch * 8, sizeof *halves);
  write_bytes(ordered, n, sizeof *ordered);
  write_bytes(positive, dims.found, sizeof *positive);
  write_bytes(&small, 1, sizeof small);
  write_bytes(root, n, sizeof *root);
  return 0;
}

/* Cut to 32 bits, this index and this size would be valid. */
static void go_past_32_bits(broad_model* model) {
  const int64_t past = (INT64_C(1) << 32) + 1;
  int64_t key;
  broad_pick_dims few = {.n = kKeys};
  write_line(broad_status_text(broad_pick(model, &few, keys, &past, &key)));
  const broad_step_dims many = {.batch = 1, .n = past};
  write_line(broad_status_text(broad_step_reserve(model, &many)));
  const size_t bytes = broad_step_memory_bytes(NULL, &many);
  write_line(bytes == 0 || bytes > UINT32_MAX - 1 ? "no small block will do" : "a small block will do");
}

int main(void) {
  const broad_options options = {.memory = memory, .memory_bytes = sizeof memory, .print = print};
  broad_model* model;
  const int status = broad_create(&options, &model);
  write_line(status == 0 ? broad_instruction_set(model) : broad_status_text(status));
  if (status != 0 || step(model, 2, kKeys) != 0 || step(model, 1, 5) != 0) return 1;
  go_past_32_bits(model);
  broad_destroy(model);
  return 0;
}
