/* Plays a WAV file through a capture, in short blocks as a plug-in would. It links no part of Ingot. */
#include <sndfile.h>
#include <stdio.h>

#include "amp.h"

enum { kBlock = 64 };

/* Returns what went wrong, or NULL. */
static const char* play(amp_model* model, SNDFILE* in, SNDFILE* out) {
  float block[kBlock];
  amp_amplify_dims dims;
  while ((dims.time = sf_readf_float(in, block, kBlock)) > 0) {
    if (amp_amplify(model, &dims, block, block) != 0) return amp_error(model);
    if (sf_writef_float(out, block, dims.time) != dims.time) return sf_strerror(out);
  }
  return sf_error(in) != 0 ? sf_strerror(in) : NULL;
}

int main(int count, char** words) {
  if (count != 4) return fputs("usage: play CAPTURE.safetensors IN.wav OUT.wav\n", stderr), 2;
  amp_model* model = NULL;
  const int status = amp_create(NULL, &model);
  if (status != 0) return fprintf(stderr, "%s\n", amp_status_text(status)), 1;
  /* This packs the weights too, so a plug-in does it away from its audio thread. */
  if (amp_load(model, words[1]) != 0) return fprintf(stderr, "%s\n", amp_error(model)), 1;

  SF_INFO format = {0};
  SNDFILE* in = sf_open(words[2], SFM_READ, &format);
  if (in == NULL) return fprintf(stderr, "%s: %s\n", words[2], sf_strerror(NULL)), 1;
  if (format.channels != 1) return fprintf(stderr, "%s: it must have one channel\n", words[2]), 1;
  FILE* claimed = fopen(words[3], "wx");
  if (claimed == NULL) return perror(words[3]), 1;
  format.format = SF_FORMAT_WAV | SF_FORMAT_FLOAT;
  SNDFILE* out = sf_open_fd(fileno(claimed), SFM_WRITE, &format, SF_FALSE);
  const char* failure = out != NULL ? play(model, in, out) : sf_strerror(NULL);
  if (failure != NULL) return fprintf(stderr, "%s\n", failure), 1;
  sf_close(in);
  amp_destroy(model);
  return sf_close(out) != 0 || fclose(claimed) != 0;
}
