/* Classifies handwritten digits on a microcontroller, with no operating system and no heap. */
#include "board.h"
#include "digits.h"

enum { kPixels = 8 * 8, kClasses = 10, kMillion = 1000000 };

/* Each is the true digit, then its pixels. */
static const uint8_t examples[][1 + kPixels] = {
#include "held_out.inc"
};

/* All that the instance ever uses, besides the stack. */
static char memory[digits_MEMORY_BYTES];

static int report(int status) {
  board_print("error: ");
  board_print(digits_status_text(status));
  board_print("\n");
  return 1;
}

int main(void) {
  const digits_options options = {.memory = memory, .memory_bytes = sizeof memory};
  digits_model* model = NULL;
  int status = digits_create(&options, &model);
  if (status != 0) return report(status);

  board_print("digit  predicted  probability\n");
  for (size_t row = 0; row < sizeof examples / sizeof examples[0]; ++row) {
    float image[kPixels];
    float probabilities[kClasses];
    for (int i = 0; i < kPixels; ++i) image[i] = examples[row][1 + i];
    status = digits_run(model, image, probabilities);
    if (status != 0) return report(status);

    uint32_t best = 0;
    for (uint32_t i = 1; i < kClasses; ++i) {
      if (probabilities[i] > probabilities[best]) best = i;
    }
    const uint32_t millionths = (uint32_t)(probabilities[best] * kMillion + 0.5F);
    board_print_number(examples[row][0], 1, 5);
    board_print_number(best, 1, 11);
    board_print_number(millionths / kMillion, 1, 6);
    board_print(".");
    board_print_number(millionths % kMillion, 6, 6);
    board_print("\n");
  }
  digits_destroy(model);
  return 0;
}
