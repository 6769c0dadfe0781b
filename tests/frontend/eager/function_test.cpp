#include <atomic>
#include <thread>

#include "tests/frontend/eager/support.h"

TEST_CASE("host effects happen at each trace, and ingot::print at each call") {
  int traces = 0;
  std::string seen;
  const auto twice = function([&](const Tensor& x) {
    traces += is_tracing() ? 1 : 100;
    seen = to_string(x + x);
    print("got {}", x);
    return x + x;
  });
  Reals results;
  const std::string printed = output_of([&] {
    for (const Tensor& x : {scalar(1.5F), scalar(2), scalar(3)}) results.push_back(twice(x).item<double>());
  });
  CHECK(results == Reals{3, 4, 6});
  CHECK(printed == "got 1.5\ngot 2\ngot 3\n");
  CHECK(traces == 2);
  CHECK(twice.trace_count() == 2);
  CHECK(seen == "<add: i32>");
  CHECK_FALSE(is_tracing());
  twice.graph(tensor({1, 2}));
  CHECK(traces == 3);
}

TEST_CASE("a signature with open sizes is traced once, and refuses what does not fit") {
  const auto f = function([](const Tensor& x) { return std::pair(sum(x, 1) / x.size(0).astype(DType::f32), x[x > 1]); },
                          "x: f32[n, 2] -> (mean, large)");
  for (const int n : {1, 40, 3}) {
    const auto [mean, large] = f(full({n, 2}, 2.0));
    check_near(mean, Reals(n, 4.0 / n));
    CHECK(large.shape() == Shape{2L * n});
  }
  CHECK(f.trace_count() == 1);
  CHECK_ERROR(f(ones({2, 3})), "f32[2, 3]");
  CHECK_ERROR(f(ones({2, 2}, DType::f64)), "f64");
  CHECK_ERROR(function([](const Tensor& x) { return x; }, "x: f32, y: f32"), "2 inputs");
}

TEST_CASE("many threads share one trace and one variable") {
  std::atomic<int> traces = 0, wrong = 0;
  Variable calls(scalar(0));
  const auto f = function([&](const Tensor& x) {
    ++traces;
    calls += 1;
    return x * 2;
  });
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int t = 0; t < 4; ++t) {
    threads.emplace_back([&, t] {
      for (int i = 0; i < 200; ++i) wrong += f(scalar(t * 1000 + i)).item<int>() != 2 * (t * 1000 + i) ? 1 : 0;
    });
  }
  threads.clear();
  CHECK(traces == 1);
  CHECK(wrong == 0);
  CHECK(calls.value().item<int>() == 800);
}

TEST_CASE("a result is not changed by a later call, and a failed call is an error") {
  const auto pick = function([](const Tensor& x, const Tensor& i) { return x[i]; });
  const Tensor x = tensor({5, 6}), first = pick(x, scalar(0));
  CHECK_THROWS_AS(pick(x, scalar(2)), Error);
  CHECK(pick(x, scalar(1)).item<int>() == 6);
  CHECK(first.item<int>() == 5);
}

TEST_CASE("explicit control flow means the same eagerly and compiled") {
  const auto f = [](const Tensor& start, const Tensor& mode) {
    const auto [n, steps, seen] = while_loop(
        [](const Tensor& n, const Tensor&, const Tensor&) { return n != 1; },
        [](const Tensor& n, const Tensor& steps, const Tensor& seen) {
          return std::tuple(
              cond(n % 2 == 0, [&] { return n / 2; }, [&] { return 3 * n + 1; }), steps + 1, append(seen, n));
        },
        start, scalar(0), zeros({0}, DType::i32).with_capacity(0, 10));
    return switch_case(mode, [&] { return steps; }, [&] { return sum(seen).astype(DType::i32); }, [&] { return -n; });
  };
  const auto compiled = function(f);
  // 6 goes through 3, 10, 5, 16, 8, 4 and 2.
  for (const auto& [start, mode, expected] : {std::tuple(6, 0, 8), {6, 1, 54}, {1, 1, 0}, {6, 2, -1}, {6, -3, -1}}) {
    CHECK(f(scalar(start), scalar(mode)).item<int>() == expected);
    CHECK(compiled(scalar(start), scalar(mode)).item<int>() == expected);
  }
  CHECK_THROWS_AS(compiled(scalar(27), scalar(0)), Error);
}

TEST_CASE("what a trace cannot keep is an error that says what to use") {
  const Tensor x = scalar(1.0F);
  const auto plain = function([](const Tensor& in) { return in > 0 ? in : -in; });
  CHECK_ERROR(plain(x), "ingot::cond");
  CHECK_ERROR(plain(x), "INGOT_GRAPH");
  CHECK_FALSE(is_tracing());
  CHECK_ERROR(function([](Tensor in) { cond(in > 0, [&] { in = in + 1; }); })(x), "does not carry");
  Tensor leaked;
  function([&](const Tensor& in) { leaked = in * 2; }).graph(x);
  CHECK_ERROR(leaked + 1, "outside");
  const auto grow = [](const Tensor& in) {
    return while_loop([](const Tensor& a) { return sum(a) < 3; }, [](const Tensor& a) { return append(a, 1); }, in);
  };
  CHECK_ERROR(function(grow)(ones({1})), "with_capacity");
}

TEST_CASE("state that a graph would forget, or would keep wrongly, is an error") {
  static_assert(!std::is_assignable_v<Tensor, Tensor>, "x[0] = y would change nothing");
  const Tensor x = scalar(1.0F);
  Tensor total = scalar(5.0F), last, scratch = scalar(0.0F);
  CHECK_ERROR(function([&](const Tensor& in) { return total += in; })(x), "ingot::Variable");
  CHECK(total.item<float>() == 5);
  CHECK_ERROR(function([&](const Tensor& in) { return last = last.has_value() ? last + in : in; })(x), "Variable");
  CHECK_ERROR(function([&](const Tensor& in) { return std::exchange(total, in) + 0; })(x), "ingot::Variable");
  CHECK(function([&](const Tensor& in) { return (scratch = in * 3) + 1; })(x).item<float>() == 4);
  const auto local = [](const Tensor& in) {
    Variable sum(scalar(0.0F), "sum");
    return (sum += in).value();
  };
  CHECK_ERROR(function(local)(x), "'sum' ends with the traced function");
  CHECK_ERROR(function([] { seed(1); })(), "outside the traced function");
}

TEST_CASE("a traced graph is listed, saved and compiled ahead of time") {
  const Variable w = parameter("w", tensor({1.0F, 2.0F}));
  const Graph graph = function([&](const Tensor& x) { return relu(x * w); }, "x: f32[2] -> (y)").graph();
  w.assign(tensor({3.0F, -1.0F}));
  CHECK(graph.text().find("relu") != std::string::npos);
  const Folder folder;
  for (const char* name : {"g.ingot", "g.json"}) {
    graph.save(folder / name);
    CHECK(reals(load_model(folder / name)(tensor({2.0F, 2.0F}))) == Reals{6, 0});
  }
  graph.compile(folder / "out", "g");
  CHECK(folder.read("out/g.h").find("g_run(g_model* model, const float* x, float* y)") != std::string::npos);
  CHECK(std::filesystem::exists(folder / "out/libg.a"));
}
