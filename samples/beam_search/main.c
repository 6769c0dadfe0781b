/* Completes each argument with one call to the beam search that Ingot compiles from decoder.ingot. */
#include <stdio.h>
#include <string.h>

#include "decoder.h"

enum { kBeams = 4, kContext = 32, kLimit = 16 };
static const char kAlphabet[] = ".abcdefghijklmnopqrstuvwxyz";

static int complete(decoder_model* model, const char* text) {
  const size_t length = strlen(text);
  if (length > kContext || strspn(text, kAlphabet + 1) != length) {
    fprintf(stderr, "error: '%s' is not a short word of the letters a to z\n", text);
    return 0;
  }
  int64_t prompt[kContext];
  for (size_t i = 0; i < length; ++i) prompt[i] = strchr(kAlphabet, text[i]) - kAlphabet;

  decoder_search_dims dims = {.given = (int64_t)length};
  const int64_t limit = kLimit;
  int64_t tokens[kBeams * kContext];
  float scores[kBeams];
  if (decoder_search(model, &dims, prompt, &limit, tokens, scores) != decoder_ok) {
    fprintf(stderr, "error: %s\n", decoder_error(model));
    return 0;
  }

  /* The call has filled in dims.steps, and the rows of `tokens` are that long. */
  printf("%s: %d steps\n", text, (int)dims.steps);
  for (int beam = 0; beam < kBeams; ++beam) {
    printf("  %9.4f  ", scores[beam]);
    for (int step = 0; step < dims.steps; ++step) putchar(kAlphabet[tokens[beam * dims.steps + step]]);
    putchar('\n');
  }
  return 1;
}

int main(int argc, char** argv) {
  if (argc < 2) {
    fprintf(stderr, "usage: %s PROMPT...\n", argv[0]);
    return 2;
  }
  decoder_model* model = NULL;
  const int status = decoder_create(NULL, &model);
  if (status != decoder_ok) {
    fprintf(stderr, "error: %s\n", decoder_status_text(status));
    return 1;
  }
  int done = 1;
  for (int i = 1; i < argc && done; ++i) done = complete(model, argv[i]);
  decoder_destroy(model);
  return done ? 0 : 1;
}
