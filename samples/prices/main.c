/* Predicts the price on each line of a file, which has the true price and then 13 features. */
#include <math.h>
#include <stdio.h>

#include "prices.h"

enum { FEATURES = 13, SHOWN = 5 };

static int read_house(FILE* file, float* price, float* features) {
  int count = fscanf(file, "%f", price);
  for (int i = 0; i < FEATURES; ++i) count += fscanf(file, "%f", &features[i]);
  return count == 1 + FEATURES;
}

int main(int argc, char** argv) {
  FILE* file = argc == 2 ? fopen(argv[1], "r") : NULL;
  if (file == NULL) return fprintf(stderr, "usage: %s HOUSES.txt, a file that can be read\n", argv[0]), 2;
  prices_model* model;
  const int status = prices_create(NULL, &model);
  if (status != prices_ok) return fprintf(stderr, "%s\n", prices_status_text(status)), 1;

  float price, predicted, features[FEATURES];
  double squares = 0;
  int houses = 0;
  puts("  price  predicted");
  for (; read_house(file, &price, features); ++houses) {
    if (prices_predict(model, features, &predicted) != prices_ok)
      return fprintf(stderr, "%s\n", prices_error(model)), 1;
    if (houses < SHOWN) printf("%7.1f  %9.1f\n", price, predicted);
    squares += (predicted - price) * (predicted - price);
  }
  prices_destroy(model);
  fclose(file);
  if (houses == 0) return fprintf(stderr, "%s has no line of %d numbers\n", argv[1], 1 + FEATURES), 1;
  printf("root mean square error on %d houses: %.3f\n", houses, sqrt(squares / houses));
  return 0;
}
