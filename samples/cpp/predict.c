/* Calls the regression that was trained eagerly and then frozen. It links no part of Ingot. */
#include <stdio.h>

#include "frozen.h"

int main(void) {
  const float x[3] = {1, 1, 2};
  float y = 0;
  frozen_model* model = NULL;
  int status = frozen_create(NULL, &model);
  if (status == 0) status = frozen_predict(model, x, &y);
  frozen_destroy(model);
  if (status != 0) {
    fprintf(stderr, "%s\n", frozen_status_text(status));
    return 1;
  }
  printf("predicted %f\n", y);
  return 0;
}
