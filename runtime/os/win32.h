// The part of Windows' interface that the runtime calls. <windows.h> would define thousands of macros that a model's
// names may clash with, and a cross build would need it. The types are the same as there, so both may be included.
#pragma once

#include "../core/platform.h"

#ifdef _WIN32
#ifdef _MSC_VER
#pragma comment(lib, "kernel32")
#endif

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
struct _BY_HANDLE_FILE_INFORMATION;
union _LARGE_INTEGER;
struct _OVERLAPPED;
struct _RTL_CONDITION_VARIABLE;
struct _RTL_SRWLOCK;
struct _SECURITY_ATTRIBUTES;
struct HINSTANCE__;

#define INGOT_IMPORT extern "C" __declspec(dllimport)
INGOT_IMPORT unsigned long GetLastError();
INGOT_IMPORT void SetLastError(unsigned long);
INGOT_IMPORT int CloseHandle(void*);
INGOT_IMPORT unsigned long GetCurrentProcessId();
INGOT_IMPORT int QueryPerformanceCounter(_LARGE_INTEGER*);
INGOT_IMPORT int QueryPerformanceFrequency(_LARGE_INTEGER*);
extern "C" int IsProcessorFeaturePresent(unsigned long);

INGOT_IMPORT void* CreateThread(_SECURITY_ATTRIBUTES*, size_t, unsigned long (*)(void*), void*, unsigned long,
                                unsigned long*);
INGOT_IMPORT unsigned long WaitForSingleObject(void*, unsigned long);
INGOT_IMPORT int SwitchToThread();
INGOT_IMPORT void Sleep(unsigned long);
extern "C" void AcquireSRWLockExclusive(_RTL_SRWLOCK*);
extern "C" void ReleaseSRWLockExclusive(_RTL_SRWLOCK*);
INGOT_IMPORT int SleepConditionVariableSRW(_RTL_CONDITION_VARIABLE*, _RTL_SRWLOCK*, unsigned long, unsigned long);
INGOT_IMPORT void WakeAllConditionVariable(_RTL_CONDITION_VARIABLE*);

INGOT_IMPORT void* VirtualAlloc(void*, size_t, unsigned long, unsigned long);
INGOT_IMPORT int VirtualFree(void*, size_t, unsigned long);

INGOT_IMPORT int MultiByteToWideChar(unsigned, unsigned long, const char*, int, wchar_t*, int);
INGOT_IMPORT int WideCharToMultiByte(unsigned, unsigned long, const wchar_t*, int, char*, int, const char*, int*);
INGOT_IMPORT unsigned long GetFullPathNameW(const wchar_t*, unsigned long, wchar_t*, wchar_t**);
INGOT_IMPORT int GetModuleHandleExW(unsigned long, const wchar_t*, HINSTANCE__**);
INGOT_IMPORT unsigned long GetModuleFileNameW(HINSTANCE__*, wchar_t*, unsigned long);
INGOT_IMPORT int MoveFileExW(const wchar_t*, const wchar_t*, unsigned long);
INGOT_IMPORT int DeleteFileW(const wchar_t*);
INGOT_IMPORT int CreateDirectoryW(const wchar_t*, _SECURITY_ATTRIBUTES*);
INGOT_IMPORT int GetFileSecurityW(const wchar_t*, unsigned long, void*, unsigned long, unsigned long*);

INGOT_IMPORT void* CreateFileW(const wchar_t*, unsigned long, unsigned long, _SECURITY_ATTRIBUTES*, unsigned long,
                               unsigned long, void*);
INGOT_IMPORT unsigned long GetFileType(void*);
INGOT_IMPORT int GetFileInformationByHandle(void*, _BY_HANDLE_FILE_INFORMATION*);
INGOT_IMPORT int ReadFile(void*, void*, unsigned long, unsigned long*, _OVERLAPPED*);
INGOT_IMPORT int WriteFile(void*, const void*, unsigned long, unsigned long*, _OVERLAPPED*);
INGOT_IMPORT int FlushFileBuffers(void*);
INGOT_IMPORT void* CreateFileMappingW(void*, _SECURITY_ATTRIBUTES*, unsigned long, unsigned long, unsigned long,
                                      const wchar_t*);
INGOT_IMPORT void* MapViewOfFile(void*, unsigned long, unsigned long, unsigned long, size_t);
INGOT_IMPORT int UnmapViewOfFile(const void*);

INGOT_IMPORT wchar_t* GetCommandLineW();
INGOT_IMPORT wchar_t** CommandLineToArgvW(const wchar_t*, int*);
INGOT_IMPORT unsigned GetConsoleOutputCP();
INGOT_IMPORT int SetConsoleOutputCP(unsigned);
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace ingot_runtime {
namespace {
namespace win32 {

// Each comment gives the names in <windows.h>, and a test compares the values.
constexpr unsigned long kForever = 0xffffffff;                                   // INFINITE
constexpr unsigned long kStackIsReserved = 0x10000;                              // STACK_SIZE_PARAM_IS_A_RESERVATION
constexpr unsigned long kCommit = 0x1000, kReserve = 0x2000, kRelease = 0x8000;  // MEM_COMMIT MEM_RESERVE MEM_RELEASE
constexpr unsigned long kReadOnlyPages = 2, kReadWritePages = 4;                 // PAGE_READONLY PAGE_READWRITE
constexpr unsigned long kUtf8 = 65001, kStrictly = 8;                            // CP_UTF8 MB_ERR_INVALID_CHARS
constexpr unsigned long kByAddress = 4;                           // GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS
constexpr unsigned long kUncounted = 2;                           // GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT
constexpr unsigned long kReplace = 1, kWriteThrough = 8;          // MOVEFILE_REPLACE_EXISTING MOVEFILE_WRITE_THROUGH
constexpr unsigned long kRead = 0x80000000, kWrite = 0x40000000;  // GENERIC_READ GENERIC_WRITE
constexpr unsigned long kShareRead = 1, kShareWrite = 2;          // FILE_SHARE_READ FILE_SHARE_WRITE
constexpr unsigned long kShareDelete = 4, kMapToRead = 4;         // FILE_SHARE_DELETE FILE_MAP_READ
constexpr unsigned long kCreateNew = 1, kOpenExisting = 3;        // CREATE_NEW OPEN_EXISTING
constexpr unsigned long kFoldersToo = 0x2000000;                  // FILE_FLAG_BACKUP_SEMANTICS
constexpr unsigned long kFolder = 0x10, kOnDisk = 1;              // FILE_ATTRIBUTE_DIRECTORY FILE_TYPE_DISK
constexpr unsigned long kAccessList = 4;                          // DACL_SECURITY_INFORMATION
constexpr unsigned long kNoFile = 2, kNoPath = 3;                 // ERROR_FILE_NOT_FOUND ERROR_PATH_NOT_FOUND
constexpr unsigned long kDenied = 5, kInUse = 32;                 // ERROR_ACCESS_DENIED ERROR_SHARING_VIOLATION
constexpr unsigned long kEndOfFile = 38, kDiskFull = 112;         // ERROR_HANDLE_EOF ERROR_DISK_FULL
constexpr unsigned long kFileExists = 80, kExists = 183;          // ERROR_FILE_EXISTS ERROR_ALREADY_EXISTS
constexpr unsigned long kBadName = 123, kLongName = 206;          // ERROR_INVALID_NAME ERROR_FILENAME_EXCED_RANGE
constexpr unsigned long kNoRoom = 122, kNotText = 1113;  // ERROR_INSUFFICIENT_BUFFER ERROR_NO_UNICODE_TRANSLATION

struct FileInformation {  // BY_HANDLE_FILE_INFORMATION
  unsigned long attributes, times[6], volume, size_high, size_low, links, number_high, number_low;
};

struct Position {  // OVERLAPPED
  uint64_t internal[2], offset;
  void* event;
};

struct Security {  // SECURITY_ATTRIBUTES
  unsigned long bytes;
  void* descriptor;
  int is_inherited;
};

// Passes for a pointer to whichever of Windows' structures a function takes.
struct StructPointer {
  void* address;

  template <typename Struct>
  operator Struct*() const {
    return static_cast<Struct*>(address);
  }
};

template <typename Own>
inline StructPointer as_struct(Own& own) {
  return {static_cast<void*>(&own)};
}

}  // namespace win32
}  // namespace
}  // namespace ingot_runtime
#endif
