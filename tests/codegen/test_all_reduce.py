"""The all_reduce hook of a CPU library. The hook stands for a second process, whose numbers are always twice ours."""

GRAPH = """
var total: f32[3] = [1, 2, 3]
param small: f32[2] = [1, 2]
param half: f16[2] = [1, 2]
param precise: f64 = 1
param large: f32[1024, 1024] = 0

graph order(x: f32[n]) -> (twice, same, looped, constant, slope) {
  all_reduce(i32(x))
  same = x + 1
  twice = all_reduce(same) + all_reduce(same)
  looped = x
  for k in range(2) { looped = looped + all_reduce(x) }
  constant = all_reduce(i64(1)) + 1
  slope = grad(sum(all_reduce(x * x)), x)
}

graph keep() -> () { total = all_reduce(total) }

graph step(clipped: bool) -> () {
  loss = sum(small * small) + f32(sum(half)) + f32(precise) + sum(large[0, :1])
  if clipped {
    minimize(loss, sgd(rate=1), distributed=true, clip=1)
  } else {
    minimize(loss, sgd(rate=1), distributed=true)
  }
}
"""

HOOK = r"""
#include <math.h>
static char calls[200];
static int failing_call = -1;
static int hook(void* user, void* data, size_t count, const char* dtype, void* stream) {
  CHECK(user == calls && stream == NULL);
  sprintf(calls + strlen(calls), "%s:%d ", dtype, (int)count);
  for (size_t i = 0; i < count; ++i) {
    if (!strcmp(dtype, "f32")) ((float*)data)[i] *= 3;
    if (!strcmp(dtype, "f64")) ((double*)data)[i] *= 3;
    if (!strcmp(dtype, "i64")) ((int64_t*)data)[i] *= 3;
  }
  if (count == 5) ((float*)data)[4] = 2; /* The count of processes. */
  return failing_call-- == 0 ? 42 : 0;
}
"""


def test_order_failure_and_averaging(ingot):
    body = """
      float x = 2, twice, same, looped, slope, total[3], small[2];
      double precise;
      int64_t constant;
      bool clipped = false;
      m_options options = {0};
      m_order_dims dims = {1};
      m_model* model;
      CHECK(m_create(&options, &model) == m_ok);
      CHECK(m_order(model, &dims, &x, &twice, &same, &looped, &constant, &slope) == m_ok);
      CHECK(twice == 6 && same == 3 && looped == 6 && constant == 2 && slope == 4);
      m_destroy(model);

      options.all_reduce = hook;
      options.user = calls;
      CHECK(m_create(&options, &model) == m_ok);
      CHECK(m_order(model, &dims, &x, &twice, &same, &looped, &constant, &slope) == m_ok);
      CHECK(twice == 18 && same == 3 && looped == 14 && constant == 4 && slope == 12 && x == 2);
      CHECK(!strcmp(calls, "i32:1 f32:1 f32:1 f32:1 f32:1 i64:1 f32:1 f32:1 "));

      failing_call = 1;
      CHECK(m_keep(model) == m_ok && m_keep(model) == m_all_reduce_failed);
      CHECK(strstr(m_error(model), "m.ingot:18") && strstr(m_error(model), "returned 42"));
      CHECK(m_get(model, "total", total, sizeof total) == m_ok && total[0] == 3 && total[2] == 9);

      calls[0] = 0;
      failing_call = 2;
      CHECK(m_step(model, &clipped) == m_all_reduce_failed && !strcmp(calls, "f32:5 f64:1 f32:1048576 "));
      CHECK(m_step(model, &clipped) == m_ok);
      CHECK(m_get(model, "small", small, sizeof small) == m_ok && small[0] == 1 - 3 && small[1] == 2 - 6);
      CHECK(m_get(model, "precise", &precise, sizeof precise) == m_ok && precise == 1 - 1.5);

      /* The mean is clipped, not each process's own: (2, 4, 1, 1, 1, 1) has the length sqrt(24). */
      clipped = true;
      CHECK(m_reset(model) == m_ok && m_step(model, &clipped) == m_ok);
      CHECK(m_get(model, "small", small, sizeof small) == m_ok && fabs(small[1] - (2 - 4 / sqrt(24))) < 1e-5);
      m_destroy(model);
    """
    ingot.run_c(GRAPH, body, before=HOOK)
