/* A part with 512 KiB of flash and 128 KiB of RAM, at the MPS2's addresses. There is no heap. */
MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 512K
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 128K
}
ENTRY(board_reset)

SECTIONS {
  /* The weights are read-only data, so they stay in flash. */
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH

  /* The stack comes first, so that it cannot overflow into data. */
  .stack (NOLOAD) : { . += 24K; board_stack_top = .; } > RAM
  .data : { board_data_start = .; *(.data*) board_data_end = .; } > RAM AT > FLASH
  board_data_load = LOADADDR(.data);
  .bss (NOLOAD) : { board_bss_start = .; *(.bss*) *(COMMON) board_bss_end = .; } > RAM
}
