/* Scores three customers. A missing number is NaN, and this pipeline's missing string is "nan". */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "churn.h"

typedef struct Customer {
  float months, spend;
  const char *plan, *feedback;
} Customer;

static churn_string_view view_of(const char* text) {
  const churn_string_view view = {text, strlen(text)};
  return view;
}

int main(void) {
  const Customer customers[] = {
      {3, 40, "free", "Too slow, and too expensive"},
      {48, NAN, "pro", "TRÈS BIEN"},
      {20, 18.5F, "nan", "Support was slow"},
  };
  churn_model* model = NULL;
  if (churn_create(NULL, &model) != churn_ok) return 1;
  int status = churn_ok;
  for (size_t i = 0; i < sizeof customers / sizeof *customers && status == churn_ok; ++i) {
    const churn_string_view plan = view_of(customers[i].plan), feedback = view_of(customers[i].feedback);
    churn_run_dims dims = {.rows = 1};
    churn_string_view label;
    float probabilities[2];
    status =
        churn_run(model, &dims, &customers[i].months, &customers[i].spend, &plan, &feedback, &label, probabilities);
    if (status == churn_ok) printf("%.*s %.4f\n", (int)label.size, label.data, probabilities[0]);
  }
  if (status != churn_ok) fprintf(stderr, "%s\n", churn_error(model));
  churn_destroy(model);
  return status != churn_ok;
}
