/* Carries out AMX's instructions on a processor that lacks them, in the handler of the signal that each raises. It
   decodes the machine code, as Intel's manual gives it, so the operands' order in the assembly is tested too. */
#include <math.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

static __thread struct {
  int is_configured;
  uint8_t rows[8][16][64];
} amx;

static uint8_t* amx_register(const mcontext_t* context, int number) {
  static const int names[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                              REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
  return (uint8_t*)context->gregs[names[number]];
}

static float amx_bf16(const uint8_t* bytes) {
  float value = 0;
  memcpy((char*)&value + 2, bytes, 2);
  return fpclassify(value) == FP_SUBNORMAL ? 0 : value;
}

static void amx_multiply(int sums, int left, int right, int of_bytes) {
  if (sums == left || sums == right || left == right) abort();
  for (int m = 0; m < 16; ++m) {
    for (int n = 0; n < 16; ++n) {
      uint8_t* place = amx.rows[sums][m] + 4 * n;
      uint32_t whole;
      float real, even = 0, odd = 0;
      memcpy(&whole, place, 4);
      memcpy(&real, place, 4);
      for (int k = 0; k < 16; ++k) {
        const uint8_t *a = amx.rows[left][m] + 4 * k, *b = amx.rows[right][k] + 4 * n;
        for (int i = 0; i < 4; ++i) whole += (uint32_t)(a[i] * (int8_t)b[i]);
        even += amx_bf16(a) * amx_bf16(b);
        odd += amx_bf16(a + 2) * amx_bf16(b + 2);
      }
      real += even + odd;
      memcpy(place, of_bytes ? (void*)&whole : (void*)&real, 4);
    }
  }
}

static void amx_configure(const uint8_t* shapes) {
  uint8_t wanted[64] = {1}; /* Only eight whole registers are modelled. */
  for (int i = 0; i < 8; ++i) wanted[16 + 2 * i] = 64, wanted[48 + i] = 16;
  if (memcmp(shapes, wanted, sizeof wanted) != 0) abort();
  memset(&amx, 0, sizeof amx);
  amx.is_configured = 1;
}

static void amx_step(int signal, siginfo_t* details, void* saved) {
  (void)signal, (void)details;
  mcontext_t* context = &((ucontext_t*)saved)->uc_mcontext;
  const uint8_t *code = (const uint8_t*)context->gregs[REG_RIP], *next = code + 5;
  if (code[0] != 0xc4 || (code[1] & 0x9f) != 0x82 || (code[2] & 0x84) != 0) abort();
  const int high_index = (~code[1] >> 3) & 8, high_base = (~code[1] >> 2) & 8, third = (~code[2] >> 3) & 15;
  const int mode = code[4] >> 6, first = (code[4] >> 3) & 7, second = code[4] & 7;
  uint8_t* address = NULL;
  intptr_t stride = 0;
  if (mode != 3) {
    const int scaled = second == 4 ? *next++ : -1, base = scaled < 0 ? second : scaled & 7;
    if (scaled >= 0 && (high_index | ((scaled >> 3) & 7)) != 4)
      stride = (intptr_t)amx_register(context, high_index | ((scaled >> 3) & 7)) * (1 << (scaled >> 6));
    int32_t offset = mode == 1 ? (int8_t)*next++ : 0;
    if (mode == 2 || (mode == 0 && base == 5)) memcpy(&offset, next, 4), next += 4;
    if (mode == 0 && base == 5 && scaled >= 0) abort();
    address = (mode == 0 && base == 5 ? (uint8_t*)next : amx_register(context, high_base | base)) + offset;
  }
  /* The opcode, then the prefix: none, 66, F3 or F2. */
  const int instruction = code[3] << 4 | (code[2] & 3);
  if (instruction != 0x490 && !amx.is_configured) abort();
  if (instruction == 0x490 && mode != 3) {
    amx_configure(address + stride);
  } else if (instruction == 0x490) {
    amx.is_configured = 0;
  } else if (instruction == 0x493) {
    memset(amx.rows[first], 0, sizeof amx.rows[first]);
  } else if (instruction == 0x4b3) {
    for (int row = 0; row < 16; ++row) memcpy(amx.rows[first][row], address + row * stride, 64);
  } else if (instruction == 0x4b2) {
    for (int row = 0; row < 16; ++row) memcpy(address + row * stride, amx.rows[first][row], 64);
  } else if (instruction == 0x5e1 || instruction == 0x5c2) {
    amx_multiply(first, second, third, instruction == 0x5e1);
  } else {
    abort();
  }
  context->gregs[REG_RIP] = (greg_t)next;
}

__attribute__((constructor)) static void amx_install(void) {
  struct sigaction action = {.sa_sigaction = amx_step, .sa_flags = SA_SIGINFO};
  sigaction(SIGILL, &action, NULL);
}
