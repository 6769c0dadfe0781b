/* Start-up code and a serial port for Arm's MPS2 boards, such as the AN386 with its Cortex-M4. */
#include "board.h"

#include <string.h>

/* From board.ld. */
extern char board_data_load[], board_data_start[], board_data_end[], board_bss_start[], board_bss_end[];
extern char board_stack_top[];

int main(void);
void board_reset(void);

typedef struct {
  uint32_t data, state, control, interrupts, baud_divider;
} Uart;

static volatile Uart* const uart = (volatile Uart*)0x40004000;
enum { kUartFull = 1, kUartTransmit = 1, kUart115200Baud = 217 };

void board_write(const char* text, size_t length) {
  for (size_t i = 0; i < length; ++i) {
    while (uart->state & kUartFull) {
    }
    uart->data = (unsigned char)text[i];
  }
}

void board_print(const char* text) { board_write(text, strlen(text)); }

void board_print_number(uint32_t value, int digits, int width) {
  char text[10];
  int length = 0;
  for (; length < 10 && (value != 0 || length < digits); value /= 10) text[9 - length++] = (char)('0' + value % 10);
  for (int i = length; i < width; ++i) board_print(" ");
  board_write(text + 10 - length, (size_t)length);
}

/* Semihosting's SYS_EXIT, which an emulator or a debugger answers. */
static void stop(int failed) {
  register uint32_t operation __asm__("r0") = 0x18;
  register uint32_t reason __asm__("r1") = failed ? 0x20023 : 0x20026;
  for (;;) __asm__ volatile("bkpt 0xab" : : "r"(operation), "r"(reason) : "memory");
}

static void fault(void) {
  board_print("error: the processor faulted\n");
  stop(1);
}

void board_reset(void) {
#ifdef __ARM_FP
  *(volatile uint32_t*)0xe000ed88 |= 0xfU << 20; /* The FPU is off after reset. */
  __asm__ volatile("dsb\n\tisb" : : : "memory");
#endif
  memcpy(board_data_start, board_data_load, (uintptr_t)board_data_end - (uintptr_t)board_data_start);
  memset(board_bss_start, 0, (uintptr_t)board_bss_end - (uintptr_t)board_bss_start);
  uart->baud_divider = kUart115200Baud;
  uart->control = kUartTransmit;
  stop(main() != 0);
}

/* The stack, then reset, NMI and hard fault. Other faults become hard faults, and no interrupt is enabled. */
__attribute__((used, section(".vectors"))) static const struct {
  void* stack;
  void (*handlers[3])(void);
} vectors = {board_stack_top, {board_reset, fault, fault}};
