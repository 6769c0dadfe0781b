"""What capture cannot convert is an error at its line. In each source, `// here` marks the line to be named."""

import re

import pytest

OPENING = """#include <ingot/ingot.h>
#include <algorithm>
#include <cassert>
#include <cstdlib>
#include <stdexcept>
#include <vector>
using ingot::Tensor;
"""

REFUSED = {
    "plain int": (
        """Tensor f(Tensor x) {
          int count = 0;
          while (x > 1) {
            x = x / 2;
            count++;  // here
          }
          return x + count;
        }""",
        "the plain int 'count' is changed under a tensor condition",
    ),
    "after an early return": (
        """int calls = 0;
        Tensor f(Tensor x) {
          if (x < 0) return x;
          calls += 1;  // here
          return x + calls;
        }""",
        "the plain int 'calls' is changed",
    ),
    "push_back": (
        """Tensor f(Tensor x) {
          std::vector<Tensor> parts = {x};
          if (x > 0) parts.push_back(x);  // here
          return parts.back();
        }""",
        "a part of 'parts' that is not a tensor is changed",
    ),
    "through a helper": (
        """void bump(double& value) { value += 1; }
        Tensor f(Tensor x) {
          double scale = 1;
          if (x > 0) bump(scale);  // here
          return x * scale;
        }""",
        "the plain double 'scale' is changed",
    ),
    "through a lambda": (
        """Tensor f(Tensor x) {
          bool seen = false;
          const auto mark = [&] { seen = true; };
          if (x > 0) mark();  // here
          return seen ? x : -x;
        }""",
        "'seen' is changed",
    ),
    "mutable lambda": (
        """Tensor f(Tensor x) {
          auto next = [n = 0]() mutable { return ++n; };
          if (x > 0) next();  // here
          return x + next();
        }""",
        "'n' is changed",
    ),
    "range algorithm": (
        """Tensor f(Tensor x) {
          std::vector<int> order = {1, 2};
          if (x > 0) std::ranges::reverse(order);  // here
          return x + order[0];
        }""",
        "a part of 'order'",
    ),
    "callback": (
        """Tensor f(Tensor x) {
          std::vector<float> w = {1, 2};
          if (x > 0) std::for_each(w.begin(), w.end(), [](float& each) { each *= 2; });  // here
          return x + w[0];
        }""",
        "a part of 'w'",
    ),
    "swapped variables": (
        """ingot::Variable a(ingot::scalar(1.0F)), b(ingot::scalar(2.0F));
        Tensor f(Tensor x) {
          if (x > 0) std::swap(a, b);  // here
          return x + a;
        }""",
        "a part of 'a'",
    ),
    "destructor": (
        """struct Guard { int& count; ~Guard() { ++count; } };
        Tensor f(Tensor x) {
          int left = 0;
          if (x > 0) { const Guard guard{left}; }  // here
          return x + left;
        }""",
        "the plain int 'left' is changed",
    ),
    "default member": (
        """int made = 0;
        struct Ticket { int number = ++made; };  // here
        Tensor f(Tensor x) {
          if (x > 0) x += Ticket().number;
          return x + made;
        }""",
        "the plain int 'made' is changed",
    ),
    "moved pointer": (
        """Tensor f(Tensor x) {
          int outer = 0;
          if (x > 0) {
            int inner = 0, *p = &inner;
            p = &outer;
            ++*p;  // here
          }
          return x + outer;
        }""",
        "the plain int 'outer' is changed",
    ),
    "global tensor as state": (
        """Tensor total = ingot::scalar(0.0F);
        Tensor f(Tensor x) {
          total += x;  // here
          return total;
        }""",
        "ingot::Variable",
    ),
    "has_value after a branch": (
        """Tensor f(Tensor x) {
          Tensor found;
          if (x > 0) found = x;
          return found.has_value() ? found : -x;  // here
        }""",
        "whether this tensor has a value",
    ),
    "has_value in a loop": (
        """Tensor larger(Tensor a, Tensor b) { return a.has_value() ? ingot::maximum(a, b) : b; }
        Tensor f(Tensor x) {
          Tensor best;
          for (; x > 0; x -= 1) best = larger(best, x);  // here
          return best;
        }""",
        "acts on whether it has one",
    ),
    "goto": (
        """Tensor f(Tensor x) {
          if (x > 0) goto done;  // here
          x = -x;
        done:
          return x;
        }""",
        "goto cannot be captured",
    ),
    "throw": (
        """Tensor f(Tensor x) {
          if (x < 0) throw std::runtime_error("negative");  // here
          return x;
        }""",
        "use ingot::assert_",
    ),
    "macro": (
        """#define CLAMP(v) if (v > 1) v = v * 0 + 1
        Tensor f(Tensor x) {
          CLAMP(x);  // here
          return x;
        }""",
        "macro",
    ),
    "standard library": (
        """Tensor f(Tensor x) {
          return std::max(x, -x);  // here
        }""",
        "ingot::maximum",
    ),
    "recursion": (
        """Tensor f(Tensor x) {
          if (x < 1) return x;  // here
          return f(x - 1) + 1;
        }""",
        "cannot recurse",
    ),
    "choice of strings": (
        """Tensor f(Tensor x) {
          const char* name = x > 0 ? "yes" : "nah";  // here
          return x + name[0];
        }""",
        "a tensor can choose between tensors or numbers",
    ),
    "reference to a choice": (
        """Tensor f(Tensor x) {
          Tensor p = x + 1, q = x + 2;
          const Tensor& r = x > 0 ? p : q;  // here
          p = p * 10;
          return r;
        }""",
        "take a copy",
    ),
    "rand": (
        """Tensor f(Tensor x) {
          while (x < 100) {
            x = x + std::rand() % 7;  // here
          }
          return x;
        }""",
        "has a state of its own",
    ),
    "plain C++ error": (
        """Tensor f(Tensor x) {
          return x + oops;  // here
        }""",
        "undeclared identifier 'oops'",
    ),
}


@pytest.mark.parametrize(("body", "cause"), REFUSED.values(), ids=REFUSED)
def test_the_error_names_the_line_and_the_cause(ingot, body, cause):
    source = f'{OPENING}{body}\nINGOT_GRAPH(f, "x: f32");\n'
    line = source[: source.index("// here")].count("\n") + 1
    done = ingot("compile", ingot.write("m.cpp", source), "-o", "out", status=1)
    assert re.search(rf"^m\.cpp:{line}:(\d+:)? error: ", done.stderr, re.MULTILINE), done.stderr
    assert cause in done.stderr
    assert not (ingot.folder / "out/m.h").exists()


@pytest.mark.parametrize(
    ("dtype", "body", "cause"),
    [
        ("u8", "return x + (x > 5 ? 300 : 1);", "does not fit u8"),
        ("f32", "Tensor t; if (x < 5) t = x + 1; return t + 0;", "no value"),
        ("f32", "Tensor t; while (x < 5) { t = x - 1; x = x + 2; } return t + 0;", "no value"),
    ],
)
def test_a_path_that_throws_eagerly_fails_when_it_is_taken(ingot, dtype, body, cause):
    model = ingot.write("m.cpp", f'{OPENING}Tensor f(Tensor x) {{ {body} }}\nINGOT_GRAPH(f, "x: {dtype}");\n')
    ingot("convert", model, "m.ingot")
    assert ingot("run", "m.ingot", "--input", "x=2").stdout.endswith("= 3\n")
    assert cause in ingot("run", "m.ingot", "--input", "x=9", status=1).stderr


def test_a_file_must_name_a_graph(ingot):
    assert "INGOT_GRAPH" in ingot("show", ingot.write("m.cpp", OPENING), status=1).stderr


def test_cpp_options_are_refused_for_other_models(ingot):
    model = ingot.write("m.ingot", "graph g(x: f32) -> (y) { y = x }")
    assert "only for a .cpp model" in ingot("show", model, "-D", "A=1", status=2).stderr
    assert ".cpp" in ingot("show", model, "--format", "cpp", status=2).stderr
