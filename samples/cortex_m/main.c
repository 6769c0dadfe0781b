/* Spots keywords on a microcontroller, with no operating system, no heap and no floating point. */
#include "board.h"
#include "keywords.h"

enum { kSamples = 8000, kClasses = 6 };
static const char* const classes[kClasses] = {"yes", "no", "stop", "go", "(another word)", "(silence)"};

/* All that the instance ever uses, besides the stack. The audio is inside it too. */
static char memory[keywords_MEMORY_BYTES_WITH_INPUTS];

static int fail(const char* message) {
  board_print("error: ");
  board_print(message);
  board_print("\n");
  return 1;
}

static int listen(keywords_model* model, const char* clip) {
  /* A real board would have its microphone's DMA write here. The model takes signed bytes as they are. */
  int8_t* const audio = keywords_run_input(model, 0);
  if (board_read(clip, audio, kSamples) != kSamples) return fail("a clip is missing");

  int8_t scores[kClasses];
  if (keywords_run(model, audio, scores) != keywords_ok) return fail(keywords_error(model));
  int best = 0;
  for (int i = 1; i < kClasses; ++i) {
    if (scores[i] > scores[best]) best = i;
  }

  /* The compiler works this division out. */
  const uint32_t certain = (uint32_t)(1 / keywords_run_OUTPUT_0_SCALE);
  board_print(clip);
  board_print(": ");
  board_print(classes[best]);
  board_print_number((uint32_t)(scores[best] - keywords_run_OUTPUT_0_ZERO_POINT) * 100 / certain, 1, 4);
  board_print("%\n");
  return 0;
}

int main(void) {
  const keywords_options options = {.memory = memory, .memory_bytes = sizeof memory};
  keywords_model* model = NULL;
  const int status = keywords_create(&options, &model);
  if (status != keywords_ok) return fail(keywords_status_text(status));
  return listen(model, "yes.raw") || listen(model, "stop.raw") || listen(model, "house.raw");
}
