// FizzBuzz up to a number that is known only at run time.
#include <ingot/ingot.h>

using ingot::Tensor;

void fizzbuzz(const Tensor& last) {
  for (Tensor n = ingot::scalar(1); n <= last; ++n) {
    if (n % 3 == 0 && n % 5 == 0) {
      ingot::print("FizzBuzz");
    } else if (n % 3 == 0) {
      ingot::print("Fizz");
    } else if (n % 5 == 0) {
      ingot::print("Buzz");
    } else {
      ingot::print("{}", n);
    }
  }
}
INGOT_GRAPH(fizzbuzz, "last: i32");

int main() { fizzbuzz(ingot::scalar(15)); }
