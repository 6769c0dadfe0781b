/* Starts driver.c on an emulated Cortex-M, which has loaded the whole image into RAM. */
#include <stdint.h>
#include <stdlib.h>

void initialise_monitor_handles(void); /* Of newlib's semihosting. */
int main(int count, char** arguments);

static void reset(void) {
  *(volatile uint32_t*)0xe000ed88 |= 0xfU << 20; /* Turns on the FPU and Helium. NOLINT(performance-no-int-to-ptr) */
  initialise_monitor_handles();
  char* arguments[] = {"driver", "calls", "results"};
  exit(main(3, arguments));
}

static void fault(void) { _Exit(3); }

__attribute__((used, section(".vectors"))) static const struct {
  uintptr_t stack;
  void (*handlers[3])(void);
} vectors = {0x21400000, {reset, fault, fault}};
