/* Calls a model once on an emulated Cortex-M. It prints the instructions and the stack that this took, and the output.
   The input is read from the host, so that the image's size is that of the model and the board alone.
   INPUT_BYTES and OUTPUT_BYTES are defined on the command line, and so is INSIDE, to fill the input in the instance. */
#include "board.h"
#include "m.h"

#ifdef INSIDE
static char memory[m_MEMORY_BYTES_WITH_INPUTS];
#else
static char memory[m_MEMORY_BYTES], outside[INPUT_BYTES];
#endif
static char output[OUTPUT_BYTES];

typedef struct {
  uint32_t control, reload, count;
} SysTick;
static volatile SysTick* const timer = (volatile SysTick*)0xe000e010; /* NOLINT(performance-no-int-to-ptr) */
enum { kMostTicks = 0xffffff, kKnownInstructions = 20000000, kPainted = 8192, kPaint = 0xa5 };

static uint32_t ticks_since(uint32_t start) { return (start - timer->count) & kMostTicks; }

/* Under `-icount shift=0`, time goes by instructions. A loop of two tells how many there are in a tick. */
static uint32_t known_ticks(void) {
  const uint32_t start = timer->count;
  uint32_t trips = kKnownInstructions / 2;
  __asm__ volatile(".syntax unified\n1: subs %0, #1\n bne 1b" : "+l"(trips) : : "cc");
  return ticks_since(start);
}

static void print_line(uint32_t number) {
  board_print_number(number, 1, 0);
  board_print("\n");
}

int main(void) {
  static const m_options options = {.memory = memory, .memory_bytes = sizeof memory};
  m_model* model = NULL;
  if (m_create(&options, &model) != 0) return 1;
#ifdef INSIDE
  void* const input = m_run_input(model, 0);
#else
  void* const input = outside;
#endif
  if (board_read("input.bin", input, INPUT_BYTES) != INPUT_BYTES) return 1;
  timer->reload = kMostTicks;
  timer->control = 5; /* On, by the processor's clock. */
  print_line(kKnownInstructions);
  print_line(known_ticks());

  volatile unsigned char* top = NULL;
  __asm__ volatile("mov %0, sp" : "=r"(top));
  for (int i = 1; i <= kPainted; ++i) top[-i] = kPaint;
  const uint32_t start = timer->count;
  const int status = m_run(model, input, (void*)output);
  const uint32_t ticks = ticks_since(start);
  int stack = kPainted;
  while (top[-stack] == kPaint) --stack;

  print_line(ticks);
  print_line((uint32_t)stack);
  for (size_t i = 0; i < sizeof output; ++i) print_line((unsigned char)output[i]);
  return status;
}
