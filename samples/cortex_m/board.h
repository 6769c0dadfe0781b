/* What a program needs from the board. Its main() is called after reset, and the result ends the emulator. */
#ifndef BOARD_H
#define BOARD_H

#include <stddef.h>
#include <stdint.h>

void board_write(const char* text, size_t length);
/* Reads up to `most` bytes of a file on the host, and returns how many there were. */
size_t board_read(const char* path, void* data, size_t most);
void board_print(const char* text);
/* Right-aligned in `width` characters, of which at least `digits` are digits. */
void board_print_number(uint32_t value, int digits, int width);

#endif
