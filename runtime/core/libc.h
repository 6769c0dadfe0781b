// The little of the C library that a model's library calls.
#pragma once

#include "platform.h"

// Microsoft's headers would tie the library to either the static C runtime or its DLL, and a cross build would need
// Visual Studio for them. These declarations link with both.
#if defined(_MSC_VER) && !defined(INGOT_PROGRAM)
#define INGOT_DECLARES_LIBC
extern "C" {
const void* memchr(const void*, int, size_t);
int memcmp(const void*, const void*, size_t);
void* memcpy(void*, const void*, size_t);
void* memmove(void*, const void*, size_t);
void* memset(void*, int, size_t);
const char* strchr(const char*, int);
int strcmp(const char*, const char*);
size_t strlen(const char*);
int strncmp(const char*, const char*, size_t);
size_t strspn(const char*, const char*);
void* malloc(size_t);
void free(void*);
struct _iobuf* __acrt_iob_func(unsigned);  // NOLINT(bugprone-reserved-identifier)
size_t fwrite(const void*, size_t, size_t, struct _iobuf*);
}
#define stdout __acrt_iob_func(1)
#else
#include <string.h>
#if INGOT_HEAP
#include <stdlib.h>
#endif
#endif
