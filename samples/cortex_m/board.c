/* Start-up code for any Cortex-M. Text goes out by semihosting, which an emulator or a debugger answers. */
#include "board.h"

#include <string.h>

/* From board.ld. */
extern char board_data_load[], board_data_start[], board_data_end[], board_bss_start[], board_bss_end[];
extern char board_stack_top[];

int main(void);
void board_reset(void);

enum { kOpen = 0x01, kClose = 0x02, kWrite = 0x05, kRead = 0x06, kExit = 0x18 };

static uintptr_t ask_host(uintptr_t request, uintptr_t argument) {
  register uintptr_t result __asm__("r0") = request;
  register uintptr_t block __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(result) : "r"(block) : "memory");
  return result;
}

static uintptr_t console;

void board_write(const char* text, size_t length) {
  const uintptr_t block[] = {console, (uintptr_t)text, length};
  ask_host(kWrite, (uintptr_t)block);
}

size_t board_read(const char* path, void* data, size_t most) {
  const uintptr_t for_reading[] = {(uintptr_t)path, 1, strlen(path)};
  const uintptr_t block[] = {ask_host(kOpen, (uintptr_t)for_reading), (uintptr_t)data, most};
  if (block[0] == (uintptr_t)-1) return 0;
  const size_t unread = ask_host(kRead, (uintptr_t)block);
  ask_host(kClose, (uintptr_t)block);
  return most - unread;
}

void board_print(const char* text) { board_write(text, strlen(text)); }

void board_print_number(uint32_t value, int digits, int width) {
  char text[10];
  int length = 0;
  for (; length < 10 && (value != 0 || length < digits); value /= 10) text[9 - length++] = (char)('0' + value % 10);
  for (int i = length; i < width; ++i) board_print(" ");
  board_write(text + 10 - length, (size_t)length);
}

static void stop(int failed) {
  for (;;) ask_host(kExit, failed ? 0x20023 : 0x20026);
}

static void fault(void) {
  board_print("error: the processor faulted\n");
  stop(1);
}

void board_reset(void) {
#if defined(__ARM_FP) || defined(__ARM_FEATURE_MVE)
  *(volatile uint32_t*)0xe000ed88 |= 0xfU << 20; /* The FPU and Helium are off after reset. */
  __asm__ volatile("dsb\n\tisb" : : : "memory");
#endif
  memcpy(board_data_start, board_data_load, (uintptr_t)board_data_end - (uintptr_t)board_data_start);
  memset(board_bss_start, 0, (uintptr_t)board_bss_end - (uintptr_t)board_bss_start);
  const uintptr_t for_writing[] = {(uintptr_t)":tt", 4, 3};
  console = ask_host(kOpen, (uintptr_t)for_writing);
  stop(main() != 0);
}

/* The stack, then reset, NMI and hard fault. Other faults become hard faults, and no interrupt is enabled. */
__attribute__((used, section(".vectors"))) static const struct {
  void* stack;
  void (*handlers[3])(void);
} vectors = {board_stack_top, {board_reset, fault, fault}};
