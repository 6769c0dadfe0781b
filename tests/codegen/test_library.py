"""The generated C interface, used from C programs that check it and exit with the line of the first failure."""

import numpy as np


def test_an_output_may_be_an_input(ingot):
    graph = """
    graph flip(x: f32[n]) -> (y) { y = x[::-1] }
    graph swap(a: f32[2], b: f32[2]) -> (p, q) { p, q = b, a }
    graph step(x: f32[2], state: f32[2]) -> (next, y) {
      next = state + x
      y = state * 10
    }
    """
    body = """
    m_model* model;
    CHECK(m_create(NULL, &model) == m_ok);
    float x[37], a[] = {1, 2}, b[] = {3, 4}, y[2];
    for (int i = 0; i < 37; ++i) x[i] = (float)i;
    m_flip_dims dims = {37};
    CHECK(m_flip(model, &dims, x, x) == m_ok);
    for (int i = 0; i < 37; ++i) CHECK(x[i] == 36 - i);
    CHECK(m_swap(model, a, b, a, b) == m_ok);
    CHECK(a[0] == 3 && a[1] == 4 && b[0] == 1 && b[1] == 2);
    CHECK(m_step(model, a, b, b, y) == m_ok);
    CHECK(b[0] == 4 && b[1] == 6 && y[0] == 10 && y[1] == 20);
    m_destroy(model);
    """
    ingot.run_c(graph, body)


def test_bad_sizes_are_refused_with_nothing_written(ingot):
    graph = """
    var calls: i64 = 0
    graph add(a: f32[n], b: f32[k]) -> (y) {
      calls = calls + 1
      y = a + b
    }
    graph square(a: u8[p, p, p]) -> (y) { y = a + 1 }
    """
    body = """
    m_model* model;
    CHECK(m_create(NULL, &model) == m_ok);
    float a[] = {1, 2, 3}, b[] = {10, 20}, y[] = {-1, -1, -1};
    int64_t calls;
    m_add_dims dims = {3, 2, -7};
    CHECK(m_add(model, &dims, a, b, y) == m_bad_size && strstr(m_error(model), "k = 2"));
    dims.n = 9;
    CHECK(m_add(model, &dims, a, b, y) == m_bad_size && strstr(m_error(model), "n is 9, but must be from 0 to 8"));
    dims.n = 2;
    CHECK(m_add(model, &dims, NULL, b, y) == m_bad_argument && strstr(m_error(model), "'a'"));
    CHECK(m_add(model, NULL, a, b, y) == m_bad_argument && m_add(NULL, &dims, a, b, y) == m_bad_argument);
    CHECK(y[0] == -1 && m_get(model, "calls", &calls, sizeof calls) == m_ok && calls == 0);
    m_square_dims huge = {(int64_t)1 << 30};
    CHECK(m_square_sizes(&huge) == m_bad_size);
    dims.n = 3;
    dims.k = 1;
    CHECK(m_add(model, &dims, a, b, y) == m_ok && dims.y_0 == 3 && y[2] == 13);
    dims.n = 0;
    CHECK(m_add(model, &dims, NULL, b, NULL) == m_ok && dims.y_0 == 0);
    m_destroy(model);
    """
    ingot.run_c(graph, body, "--dim", "n=0..8")


def test_variables_belong_to_an_instance_and_survive_a_failed_call(ingot):
    graph = """
    var table: f32[3] = [1, 2, 3]
    graph put(i: i64[2], x: f32[2]) -> (total) {
      table[i] = x
      total = sum(table)
    }
    graph scale(by: f32) -> (first) {
      scaled = table * by
      assert(scaled[0] > 0, "must stay positive")
      table = scaled
      first = table[0]
    }
    """
    body = """
    m_model *one, *two;
    CHECK(m_create(NULL, &one) == m_ok && m_create(NULL, &two) == m_ok);
    int64_t good[] = {0, -1}, bad[] = {1, 3};
    float x[] = {10, 30}, y, by = -1, table[3];
    CHECK(m_put(one, good, x, &y) == m_ok && y == 42);
    CHECK(m_put(one, bad, x, &y) == m_index_out_of_range);
    CHECK(m_scale(one, &by, &y) == m_assertion_failed && strstr(m_error(one), "must stay positive"));
    CHECK(m_get(one, "table", table, sizeof table) == m_ok && table[0] == 10 && table[1] == 2);
    by = 2;
    CHECK(m_scale(two, &by, &y) == m_ok && y == 2);
    CHECK(m_set(two, "table", table, sizeof table) == m_ok && m_scale(two, &by, &y) == m_ok && y == 20);
    CHECK(m_reset(two) == m_ok && m_scale(two, &by, &y) == m_ok && y == 2);
    CHECK(m_get(one, "tabel", table, sizeof table) == m_bad_argument);
    CHECK(m_set(one, "table", table, 4) == m_bad_argument);
    m_destroy(one);
    m_destroy(two);
    """
    ingot.run_c(graph, body)


def test_sizes_that_depend_on_data(ingot):
    body = """
    m_model* model;
    CHECK(m_create(NULL, &model) == m_ok);
    float x[] = {1, -1, 2, 3}, y[2];
    m_keep_dims dims = {4, 0};
    CHECK(m_keep_sizes(&dims) == m_ok && dims.found == 2);
    CHECK(m_keep(model, &dims, x, y) == m_over_capacity && strstr(m_error(model), "is 3"));
    dims.n = 2;
    CHECK(m_keep(model, &dims, x + 1, y) == m_ok && dims.found == 1 && y[0] == 2);
    const m_graph_description* graph = m_info()->graphs;
    CHECK(!strcmp(graph->dim_names[-1 - graph->outputs[0].shape[0]], "found") && graph->input_dim_count == 1);
    m_destroy(model);
    """
    ingot.run_c("graph keep(x: f32[n]) -> (y: f32[found <= 2]) { y = x[x > 0] }", body)


def test_the_hosts_memory_threads_and_printing(ingot):
    graph = """
    graph g(x: f32[n, 512]) -> (y) {
      y = sum(transpose(softmax(x, axis=1)) @ x)
      print("{} rows, {} {{and}} {}", n, x[0, :2] + 0.5, y > 0)
    }
    """
    before = """
    static int forks;
    static void in_turn(void* user, int count, void (*task)(void*, int), void* data) {
      ++*(int*)user;
      while (count-- > 0) task(data, count);
    }
    static void shout(void* user, const char* text, size_t length) { (void)user; printf("! %.*s", (int)length, text); }
    """
    body = """
    static float x[200 * 512];
    float y;
    x[1] = 1;
    m_g_dims dims = {100};
    m_options options = {0};
    options.threads = 3;
    options.parallel_for = in_turn;
    options.print = shout;
    options.user = &forks;
    options.memory_bytes = m_g_memory_bytes(&options, &dims);
    char* memory = malloc(options.memory_bytes + 1);
    options.memory = memory + 1;
    m_model* model;
    CHECK(m_create(&options, &model) == m_ok);
    CHECK(m_g(model, &dims, x, &y) == m_ok && y > 0.999f && y < 1.001f && forks > 0);
    dims.n = 200;
    CHECK(m_g(model, &dims, x, &y) == m_out_of_memory);
    m_destroy(model);
    options.memory_bytes = m_memory_bytes(&options) - 1;
    CHECK(m_create(&options, &model) == m_out_of_memory && model == NULL);
    free(memory);
    """
    assert ingot.run_c(graph, body, before=before) == "! 100 rows, [0.5, 1.5] {and} true\n"


def test_a_graph_may_not_take_the_name_of_a_call(ingot):
    done = ingot("compile", ingot.write("m.ingot", "graph reset(x: f32) -> (y) { y = x }"), "-o", "out", status=1)
    assert "cannot be called 'reset'" in done.stderr


def test_any_other_name_works(ingot):
    graph = "graph model(int: f32, dims: f32[`*/ ??/`]) -> (NULL) { NULL = int + sum(dims) }"
    assert "3" in ingot("run", ingot.write("m.ingot", graph), "--input", "int=1", "--input", "dims=[2]").stdout


def test_a_primitive_written_by_hand_stays_in_its_buffers(ingot):
    model = ingot.write("m.ingot", "graph g(x: f32[n]) -> (y) { y = strided_slice(x, [2], [3], [1]) }")
    assert "5" in ingot("run", model, "--input", "x=[1, 2, 3, 4, 5]").stdout
    assert "reaches outside it, with n = 4" in ingot("run", model, "--input", "x=[1, 2, 3, 4]", status=1).stderr


def test_nothing_is_read_of_an_empty_input(ingot):
    graph = "graph g(x: f32[n], PROT_READ: f32[1]) -> (y) { y = concatenate([repeat(x[:1], 3) * 2, PROT_READ]) }"
    body = """
    m_model* model;
    CHECK(m_create(NULL, &model) == m_ok);
    float x = 4, last = 7, y[4];
    m_g_dims dims = {0, 0};
    CHECK(m_g(model, &dims, NULL, &last, y) == m_ok && dims.y_0 == 1 && y[0] == 7);
    dims.n = 1;
    CHECK(m_g(model, &dims, &x, &last, y) == m_ok && y[2] == 8 && y[3] == 7);
    CHECK(m_call(model, 0, &dims.n, NULL, NULL) == m_bad_argument);
    m_destroy(model);
    """
    ingot.run_c(graph, body)


def test_every_thread_rounds_as_the_caller_does(ingot):
    body = """
    static float x[1 << 20], y[1 << 20];
    for (int i = 0; i < 1 << 20; ++i) x[i] = 1;
    m_options options = {0};
    options.threads = 3;
    m_model* model;
    CHECK(m_create(&options, &model) == m_ok);
    fesetround(FE_UPWARD);
    for (int call = 0; call < 20; ++call) {
      CHECK(m_g(model, x, y) == m_ok);
      for (int i = 0; i < 1 << 20; ++i) CHECK(y[i] > 1);
    }
    CHECK(fegetround() == FE_UPWARD);
    m_destroy(model);
    """
    ingot.run_c("graph g(x: f32[1048576]) -> (y) { y = x + 1e-20 }", body, before="#include <fenv.h>")


def test_a_model_may_not_replace_a_function_of_the_c_library(ingot):
    done = ingot("compile", ingot.write("timer.ingot", "graph g(x: f32) -> (y) { y = x }"), "-o", "out", status=1)
    assert "--name timer_model" in done.stderr
    done = ingot("compile", "timer.ingot", "-o", "out", "--name", "features", "--emit", "source")
    assert "features.h has the name of a system header" in done.stderr


def test_repeated_arithmetic_on_sizes_stays_small(ingot):
    steps = "k = where(k % 2 == 0, k // 2, 3 * k + 1)\n" * 8 + "y = reshape(transpose(y), [7, 11])\n" * 30
    model = ingot.write("m.ingot", f"graph g(x: f32[n], y: f32[7, 11]) -> (k, y) {{\nk = x.shape[0]\n{steps}}}")
    ingot("compile", model, "-o", "out", "--emit", "source")
    assert (ingot.folder / "out/m.cpp").stat().st_size < 100_000


def test_a_reduction_of_another_tensor_is_not_repeated_for_each_row(ingot):
    graph = "graph g(a: f32[200, 64], b: f32[300, 64]) -> (y) { y = a - sum(b, axis=0, keepdims=true) }"
    ingot("compile", ingot.write("m.ingot", graph), "-o", "out", "--emit", "source")
    source = (ingot.folder / "out/m.cpp").read_text()
    assert source.index("< 300") < source.index("< 200")


def test_widening_half_precision_arithmetic_rounds_it_first(ingot):
    model = ingot.write("m.ingot", "graph g(c: f32[3]) -> (y) { y = f32(f16(c) * f16(c)) }")
    ingot("run", model, "--input", "c=[300, 1.001, 2]", "-o", ".")
    halves = np.float16([300, 1.001, 2])
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(np.load(ingot.folder / "output_0.npy"), np.float32(halves * halves))
