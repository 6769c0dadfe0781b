// What programs compute. Expected values follow from NumPy's and Python's rules. Every program must also survive
// printing, before the passes and after them.
#include "compiler/passes/passes.h"
#include "tests/frontend/text/checks.h"

namespace ingot::testing {
namespace {

struct Call {
  Strings inputs;
  std::string expected;  // After "fails: ", part of the error.
};

struct Program {
  std::string source;
  std::vector<Call> calls;
};

void check(const std::vector<Program>& programs) {
  for (const Program& program : programs) {
    INFO(program.source);
    CHECK(error_of([&] {
            for (const bool optimised : {false, true}) {
              Module module = parse_text(program.source);
              if (optimised) module = run_passes(std::move(module), {});
              check_round_trip(module);
              for (const Call& call : program.calls) {
                if (call.expected.starts_with("fails: ")) {
                  check_contains(error_of([&] { run(module, call.inputs); }), call.expected.substr(7));
                } else {
                  CHECK(run(module, call.inputs) == call.expected);
                }
              }
            }
          }) == "");
  }
}

TEST_CASE("operators and literals") {
  check({
      {"graph f(a: f32, x: f32[2]) -> (y) { y = a * x + 1 - -x / 2 }", {{{"3", "[2, 4]"}, "f32[2] 8 15"}}},
      {"graph f(a: i32[4], b: i32[4]) -> (q, r) { q, r = a // b, a % b }",
       {{{"[7, -7, 7, -7]", "[2, 2, -2, -2]"}, "i32[4] 3 -4 -4 3; i32[4] 1 1 -1 -1"}}},
      {"graph f() -> (a, b, c, d, e) { a = -7 // 2; b = -7 % 2; c = -2 ** 2; d = 2 ** 3 ** 2; e = 1 / 4 }",
       {{{}, "i64 -4; i64 1; i64 -4; i64 512; f32 0.25"}}},
      {"graph f(x: f64) -> (y) { scale = 0.1\n y = x * scale / sqrt(4) }", {{{"1"}, "f64 0.05"}}},
      {"graph f(x: u8[2]) -> (y) { y = x + 200 }", {{{"[100, 1]"}, "u8[2] 44 201"}}},
      {"graph f(x: i64[4]) -> (y, z) { y = 1 < x <= 3 or not x != 4; z = ~(x > 1) | (x == 3) & (x > 0) }",
       {{{"[1, 2, 3, 4]"}, "bool[4] false true true true; bool[4] true false true false"}}},
      {"graph f(x: u8) -> (y) { y = (x << 2 | 1) ^ x >> 1 & 0xf }", {{{"6"}, "u8 26"}}},
      {"graph f(x: f32[2, 2]) -> (y) { y = x @ x.T @ [1, 0] }", {{{"[[1, 2], [3, 4]]"}, "f32[2] 5 11"}}},
      {"graph f(x: f32) -> (a, b, c, d) { a = i32(x); b = i64(-2.9); c = bool(2); d = x.astype(f64) }",
       {{{"1.5"}, "i32 1; i64 -2; bool true; f64 1.5"}}},
      {"graph f(a: f32, b: f32) -> (y, z) { a, b = b, a; y = [a, b, 0]; z = max(a, 1) + min(b, 0) }",
       {{{"-2", "5"}, "f32[3] 5 -2 0; f32 3"}}},
      {"graph f(x: f32[3]) -> (x) { x += 1; x *= 2; x[0] -= 10 }", {{{"[1, 2, 3]"}, "f32[3] -6 6 8"}}},
      {"graph f(x: f32[2, 3]) -> (sum, m) { sum = sum(x, axis=0); m = x.max(1) }",
       {{{"[[1, 2, 3], [4, 5, 6]]"}, "f32[3] 5 7 9; f32[2] 3 6"}}},
      {"graph f(x: f32[2]) -> (y, z) { y = where(x > 0, x, 0); z = concatenate([x, [7], x], 0) }",
       {{{"[-1, 2]"}, "f32[2] 0 2; f32[5] -1 2 7 -1 2"}}},
      {"graph f() -> (y, z) { y = full([2], i8(8)) * 2; z = arange(3, dtype=f32) }",
       {{{}, "i8[2] 16 16; f32[3] 0 1 2"}}},
      {"graph f(x: i64[4]) -> (y, z) { a, b = split(x, 2); y = a * b; z = nonzero(x)[0] }",
       {{{"[1, 0, 3, 4]"}, "i64[2] 3 0; i64[3] 0 2 3"}}},
      {"ingot 1\ngraph f(`a b`: f32, größe: f32) -> (`if`) { `if` = `a b` +\n größe }", {{{"1", "2"}, "f32 3"}}},
  });
}

TEST_CASE("subscripts") {
  const std::string matrix = "[[0, 1, 2], [3, 4, 5]]";
  check({
      {"graph f(x: i64[2, 3]) -> (a, b, c, d) { a = x[1]; b = x[:, -1]; c = x[::-1, 1:]; d = x[..., None, 0] }",
       {{{matrix}, "i64[3] 3 4 5; i64[2] 2 5; i64[2, 2] 4 5 1 2; i64[2, 1] 0 3"}}},
      {"graph f(x: i64[2, 3], i: i32) -> (a, b) { a = x[i][[2, 0]]; b = x[x > 3] }",
       {{{matrix, "-1"}, "i64[2] 5 3; i64[2] 4 5"}, {{matrix, "2"}, "fails: out of range"}}},
      {"graph f(x: i64[2, 3], i: i64) -> (x) { x[0, 1:] = 9; x[1][i] = -1; x[x == 0] = 7 }",
       {{{matrix, "2"}, "i64[2, 3] 7 9 9 3 4 -1"}}},
      {"graph f(x: f32[n], k: i64) -> (y) { y = x[:k] }", {{{"[1, 2, 3]", "2"}, "f32[2] 1 2"}}},
  });
}

TEST_CASE("dimension names and declared types") {
  check({
      {"graph f(x: f32[n, 2]) -> (y, k, m) { y = reshape(x, [2 * n]); k = n + x.shape[1] + len(x); m = sum(x) / f32(n) "
       "}",
       {{{"[[1, 2], [3, 4]]"}, "f32[4] 1 2 3 4; i64 6; f32 5"}}},
      {"graph f(x: f32[a, b]) -> (y, s) { rows, _ = x.shape; y = reshape(x, x.shape[:-1] + [1, b]) * f32(rows); s = "
       "x.shape }",
       {{{"[[1, 2]]"}, "f32[1, 1, 2] 1 2; i64[2] 1 2"}}},
      {"graph f(y: f32[2 * n], x: f32[1 <= n <= 2]) -> (z) { z = y[:n] + x }",
       {{{"[1, 2]", "[5]"}, "f32[1] 6"}, {{"[]", "[]"}, "fails: n"}}},
      {"graph f(x: f32[n]) -> (kept: f32[found <= n], padded: f32[(n + 3) // 4 * 4]) {\n"
       "  kept = x[x > 0]\n  padded = pad(x, [[0, (n + 3) // 4 * 4 - n]])\n}",
       {{{"[1, -2, 3]"}, "f32[2] 1 3; f32[4] 1 -2 3 0"}, {{"[]"}, "f32[0]; f32[0]"}}},
      {"graph f(x: f32[4]) -> (y: f32[few <= 2]) { y = x[x > 0] }",
       {{{"[1, 0, 3, 0]"}, "f32[2] 1 3"}, {{"[1, 2, 3, 0]"}, "fails: few"}}},
      {"graph f(k: i64) -> (y: i64[m <= 4]) { t = arange(k); y = t * t }",
       {{{"3"}, "i64[3] 0 1 4"}, {{"5"}, "fails: 4"}}},
      {"graph f(k: i64) -> (y: f32[m <= 4]) { if k > 1 { y = ones([k]) + ones([k]) } else { y = zeros([1]) } }",
       {{{"3"}, "f32[3] 2 2 2"}, {{"0"}, "f32[1] 0"}}},
      {"graph f(x: f32[3], k: i64) -> (v, i) { v, i = top_k(x, k) }", {{{"[1, 3, 2]", "2"}, "f32[2] 3 2; i64[2] 1 2"}}},
      {"const width = 2\nconst t = arange(width) * 3\ngraph f(x: i64[width]) -> (y) { y = x + t }",
       {{{"[1, 1]"}, "i64[2] 1 4"}}},
      {"graph f(n: f32, x: f32[n]) -> (y) { y = reshape(x, shape=[n, 1]) * n }", {{{"2", "[1]"}, "f32[1, 1] 2"}}},
      {"graph f(a: f32[n], b: f32[m]) -> (y) { y = a + b }", {{{"[1]", "[1, 2]"}, "f32[2] 2 3"}}},
  });
}

TEST_CASE("calls") {
  check({
      {"private graph rows(x: f32[n, m]) -> (k, t) { k = n; t = x.T }\n"
       "graph f(x: f32[n, 1]) -> (a, b) { a, t = rows(x); b, t = rows(x=t) }",
       {{{"[[1], [2], [3]]"}, "i64 3; i64 1"}}},
      {"private graph dot(a: f32[n], b: f32[n]) -> (y) { y = sum(a * b) }\ngraph f(a: f32[?], b: f32[?]) -> (y) { y = "
       "dot(a, b) }",
       {{{"[1, 2]", "[3, 4]"}, "f32 11"}, {{"[1]", "[3, 4]"}, "fails: input 'b' of dot"}}},
      {"private graph twice(x) -> (y) { return x + x }\ngraph f(a: i8, b: f32) -> (c, d) { return twice(a), twice(b) }",
       {{{"3", "0.25"}, "i8 6; f32 0.5"}}},
      {"graph relu(x: f32) -> (y) { y = relu(x) + add(x, 0) }\ngraph add(a: f32, b: f32) -> (c) { c = a + b + 10 }",
       {{{"1"}, "f32 12"}}},
  });
}

TEST_CASE("branches") {
  check({
      {"graph f(x: f32) -> (y) { if x < 0 { y = -1 } else if x == 0 { y = 0 }\n else { y = x } }",
       {{{"-5"}, "f32 -1"}, {{"0"}, "f32 0"}, {{"2.5"}, "f32 2.5"}}},
      {"graph f(k: i32, x: f32[2]) -> (y) { y = x\n switch k { case 0, 2 { y = -x } default { y = 0 } case 1 { } } }",
       {{{"2", "[1, 2]"}, "f32[2] -1 -2"}, {{"1", "[1, 2]"}, "f32[2] 1 2"}, {{"7", "[1, 2]"}, "f32[2] 0 0"}}},
      {"graph f(c: bool, x: f32[3]) -> (y) { if c { t = x[1:]; y = t } else { t = 1 > 0; y = x } }",
       {{{"true", "[1, 2, 3]"}, "f32[2] 2 3"}, {{"false", "[1, 2, 3]"}, "f32[3] 1 2 3"}}},
      {"graph f(x: f32[3]) -> (y) { if x.ndim == 2 { y = x[0, 0] } else { y = x[0] } }", {{{"[1, 2, 3]"}, "f32 1"}}},
      {"graph f(c: bool, x: f32[3]) -> (y) { if c { y = reshape(x, [2, 2]) } else { y = x } }",
       {{{"false", "[1, 2, 3]"}, "f32[3] 1 2 3"}, {{"true", "[1, 2, 3]"}, "fails: cannot reshape"}}},
      {"graph f(x: f32[n], i: i64) -> (a, b) { a = i < n and x[i] > 0; b = i >= n or x[i] > 0 }",
       {{{"[1]", "5"}, "bool false; bool true"}, {{"[-1]", "0"}, "bool false; bool false"}}},
      {"graph f(c: bool, x: f32[2, 2]) -> (y) { y = c and x[0] > 0 }", {{{"false", "1"}, "bool[2] false false"}}},
      {R"(graph f(k: i64) { print("{} {{}}", k); assert(k > 0, "k must be \"positive\""); print(k, 2) })",
       {{{"1"}, "1 {}\n1 2\n"}, {{"0"}, "fails: k must be \"positive\""}}},
  });
}

TEST_CASE("a switch may have more cases than blocks may nest") {
  std::string source = "graph f(k: i64) -> (y) { y = -1; switch k {";
  for (int k = 0; k < 256; ++k) source += fmt::format("case {} {{ y = {} }}\n", k, k * k);
  const Module module = parse_text(source + "}}");
  for (const int k : {0, 127, 128, 200, 255}) CHECK(run(module, {std::to_string(k)}) == fmt::format("i64 {}", k * k));
  CHECK(run(module, {"256"}) == "i64 -1");
}

TEST_CASE("loops") {
  check({
      {"graph f(n: i64) -> (steps) { steps = 0\n while n != 1 { if n % 2 == 0 { n //= 2 } else { n = 3 * n + 1 }; "
       "steps += 1 } }",
       {{{"27"}, "i64 111"}, {{"1"}, "i64 0"}}},
      {"graph f(a: i32, b: i32, s: i32) -> () { for k in range(a, b, s) { print(k) } }",
       {{{"0", "5", "2"}, "0\n2\n4\n"},
        {{"3", "0", "-2"}, "3\n1\n"},
        {{"3", "3", "1"}, ""},
        {{"0", "1", "0"}, "fails: step"}}},
      {"graph f(b: i8) -> () { for k in range(0, b, 100) { print(k) } }", {{{"127"}, "0\n100\n"}}},
      {"graph f(n: i64) -> (t) { t = 0\n for k in range(n) { n = 0; t += k; k = 100 } }", {{{"4"}, "i64 6"}}},
      {"graph f(x: f64[n, 2]) -> (t, r) { t = 0; r = 0\n for i in range(n) { r = r + x[i]\n for j in range(2) { t = t "
       "+ x[i, j] } } }",
       {{{"[[1, 2], [3, 4.5]]"}, "f64 10.5; f64[2] 4 6.5"}}},
      {"graph f(n: i32) -> (i, h) { i = 0; h = 1\n while i < n { i += 1; h = h / 2 } }", {{{"2"}, "i32 2; f32 0.25"}}},
      {"graph f(n: i64) -> (a) { a, b = 0, 1\n for _ in range(n) { a, b = b, a + b } }", {{{"10"}, "i64 55"}}},
      {"graph f(x: f32[2]) -> (y, k) { for k in range(3) { y = x * f32(k) } }", {{{"[1, 2]"}, "f32[2] 2 4; i64 2"}}},
      {"graph f(x: f32) -> (y) { y = x\n for k in range(0) { y = x[5] }\n while false { y = x[5] } }",
       {{{"1"}, "f32 1"}}},
  });
}

TEST_CASE("break and continue") {
  check({
      {R"(graph f(x: f32[n], limit: f32) -> (sums, stop) {
            sums = zeros_like(x); total = f32(0); stop = n
            for i in range(n) {
              if x[i] <= 0 { continue }
              total += x[i]
              sums[i] = total
              if total > limit { stop = i; break }
            }
          })",
       {{{"[1, -1, 2, 3, 4]", "5"}, "f32[5] 1 0 3 6 0; i64 3"}, {{"[1, 0]", "5"}, "f32[2] 1 0; i64 2"}}},
      {R"(graph primes(n: i64) -> () {
            for p in range(2, n) {
              prime = true
              for d in range(2, p) {
                if d * d > p { break }
                if p % d != 0 { continue }
                prime = false
                break
              }
              if not prime { continue }
              if p > 11 { break }
              print(p)
            }
          })",
       {{{"100"}, "2\n3\n5\n7\n11\n"}}},
      {R"(graph f(n: i64) -> (t) {
            t = 0
            for k in range(n) {
              if k % 2 == 0 { if k == 2 { continue }; if k == 6 { break }; d = 10 } else { d = 1 }
              switch k { case 3 { continue } }
              t += d
            }
          })",
       {{{"9"}, "i64 22"}}},
      {"graph f(x: i64) -> (y) { while true { y = x * 2; if y > 20 { break }; x = y } }", {{{"3"}, "i64 24"}}},
      {"graph f(x: f32[2]) -> (i) { i = 0\n while x[i] > 0 { i += 1; if i == 2 { break } } }", {{{"[1, 1]"}, "i64 2"}}},
      {"graph f(n: i64) -> (t) { t = 0\n for k in range(n) { t += 1; break; t += 5 } }", {{{"3"}, "i64 1"}}},
  });
}

TEST_CASE("tensors that change size in a loop") {
  check({
      {"graph f(x: f32[n]) -> (y) { y = []\n for i in range(n) { if x[i] > 0 { y = concatenate([y, x[i:i + 1]]) } } }",
       {{{"[1, -1, 2]"}, "f32[2] 1 2"}, {{"[]"}, "f32[0]"}}},
      {"graph f(x: i64[n]) -> (y) { a = x; b = x; m = x\n for i in range(2) { a = concatenate([a, [i]]); b = "
       "concatenate([b, [5]]); m = a * b }; y = m }",
       {{{"[3]"}, "i64[3] 9 0 5"}}},
      // Neither index would fit at the length that y starts with.
      {"graph f(n: i64) -> (t) { y = [n]; t = 0\n for i in range(4) { y = concatenate([y, [i]]); if i < 2 { continue "
       "}; t += y[-3] } }",
       {{{"7"}, "i64 1"}}},
      {"graph f(x: i64[n]) -> (y) { y = zeros([0], i64)\n for i in range(n) { if i == 0 or y[-1] != x[i] { y = "
       "concatenate([y, [x[i]]]) } } }",
       {{{"[4, 4, 5, 4]"}, "i64[3] 4 5 4"}}},
      {"graph f(x: f32[n]) -> (x) { while sum(x) > 5 { x = x[1:] } }", {{{"[4, 3, 2]"}, "f32[2] 3 2"}}},
      {"graph f(k: i64) -> (y: i64[m <= 3]) { y = [k]\n while k > 1 { k //= 2; y = concatenate([y, [k]]) } }",
       {{{"5"}, "i64[3] 5 2 1"}, {{"8"}, "fails: 3"}}},
      {"graph f(k: i64) -> (t) { y: i64[m <= 8] = [1]\n for i in range(k) { y = concatenate([y, y]) }; t = sum(y) }",
       {{{"3"}, "i64 8"}}},
      {"graph f(k: i64) -> (y) { y = [i64(7)]\n for i in range(k) { y = concatenate([y, [i]])[-3:] } }",
       {{{"1"}, "i64[2] 7 0"}, {{"9"}, "i64[3] 6 7 8"}}},
      {"graph f() -> (y) { y = zeros([0], i64)\n for i in range(2) { for j in range(2) { y = concatenate([y, [2 * i + "
       "j]]) } } }",
       {{{}, "i64[4] 0 1 2 3"}}},
  });
}

TEST_CASE("a loop's range bounds what is made from its counter") {
  check({
      {"graph f(x: i64[n]) -> (y) { y = []\n for a in range(n) { for b in range(a + 1, n) { y = concatenate([y, [x[a] "
       "* x[b]]]) } } }",
       {{{"[2, 3, 5]"}, "i64[3] 6 10 15"}, {{"[]"}, "i64[0]"}}},
      {"graph f(x: i64[n]) -> (t) { t = 0\n for k in range(n, 0, -2) { t += sum(arange(k + 1)) + len(zeros([2 * k])) } "
       "}",
       {{{"[0, 0, 0]"}, "i64 15"}}},
      {"graph f(x: i64[n]) -> (x) { for k in range(2) { x = concatenate([x, 2 * x]) } }",
       {{{"[1]"}, "i64[4] 1 2 2 4"}}},
      {"graph f(x: i64[n]) { for k in range(0, n, 2) { print(x[k:k + 2]) } }", {{{"[1, 2, 3]"}, "[1, 2]\n[3]\n"}}},
      // Squeezing every axis of size 1 needs the lengths to be fixed.
      {"graph f(x: i64[4]) { for k in range(0, 4, 2) { print(squeeze(x[None, k:k + 2])) } }",
       {{{"[1, 2, 3, 4]"}, "[1, 2]\n[3, 4]\n"}}},
      {"graph f(x: i64[n]) { for k in range(n - 1) { print(squeeze(x[None, k:k + 2])) } }",
       {{{"[1, 2, 3]"}, "[1, 2]\n[2, 3]\n"}}},
  });
}

TEST_CASE("a loop's condition bounds what grows in it") {
  check({
      {"graph f(x: i64[n]) -> (x) { while len(x) < 4 { x = concatenate([x, [sum(x), 0]]) } }",
       {{{"[1]"}, "i64[5] 1 1 0 2 0"}, {{"[1, 2, 3, 4, 5, 6]"}, "i64[6] 1 2 3 4 5 6"}}},
      {"graph f(x: i64[n]) -> (y) { y = [1]\n while y[-1] != 0 and n >= len(y) { y = concatenate([y, [x[len(y) - 1]]]) "
       "} }",
       {{{"[2, 3]"}, "i64[3] 1 2 3"}, {{"[0, 3]"}, "i64[2] 1 0"}}},
      {"graph f(x: i64[n]) -> (y) { y = []; k = 0\n while k < n and x[k] > 0 { y = concatenate([y, [x[k]]]); k += 2 } "
       "}",
       {{{"[1, 2, 3]"}, "i64[2] 1 3"}, {{"[]"}, "i64[0]"}}},
      {"graph f(x: i64[n]) -> (y) { y = []; k = n - 1\n while k >= 0 { y = concatenate([y, [x[k]]]); k -= 1 } }",
       {{{"[1, 2, 3]"}, "i64[3] 3 2 1"}}},
  });
}

TEST_CASE("min, max and reshape take Python's forms") {
  check({
      {"graph f(a: i32, x: f32[4]) -> (p, q, y) { p = min(7, a, 5); q = max(1, 9, a, 2); y = x.reshape(2, -1) }",
       {{{"6", "1"}, "i32 5; i32 9; f32[2, 2] 1 1 1 1"}}},
  });
}

TEST_CASE("variables last between calls and are shared by graphs") {
  const Module module = parse_text(R"(
    var count = 0
    param level: f32[2] = [1, 2]
    graph step(x: f32) -> (level, seen) {
      for k in range(2) { if k == 1 { tick() } }
      level[0] = level[0] + x
      seen = count
    }
    graph tick() { count += 1 }
    graph clear(count: i64) -> (y) { count = count + 1; level = 0; y = count })");
  CHECK(run(module, {"0.5"}, 3) == "f32[2] 2.5 2; i64 3");
  CHECK(!module.variables[0].trainable);
  CHECK(module.variables[1].trainable);
  check_round_trip(module);
}

}  // namespace
}  // namespace ingot::testing
