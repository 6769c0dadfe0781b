/* ONNX Runtime's CPU provider through its C API, with all graph optimisations and with buffers bound once.

   arguments: SHARED_LIBRARY VERSION MODEL

   Its wheel has the library but no header. The API is a table of functions that only ever grows at its end, so the few
   that are needed are declared here by their positions. Each returns null, or a status that holds an error. */
#include <dlfcn.h>
#include <string.h>

#include "engine.h"
#include "support.h"

typedef void (*Function)(void);
typedef void* Handle;

typedef struct ApiBase {
  const Function* (*table_for)(uint32_t version);
  const char* (*release)(void);
} ApiBase;

/* A library that offers this version of the API has every position below. */
enum { kApiVersion = 4 };
enum { kLogErrors = 3, kAllOptimisations = 99, kArenaAllocator = 1, kDefaultMemory = 0 };

static const Function* table;

#define ENTRY(position, ...) ((Handle(*)(__VA_ARGS__))table[position])
#define GetErrorMessage ENTRY(2, Handle status)
#define CreateEnv ENTRY(3, int log_level, const char* name, Handle* environment)
#define CreateSession ENTRY(7, Handle environment, const char* path, Handle options, Handle* session)
#define CreateSessionOptions ENTRY(10, Handle* options)
#define SetSessionGraphOptimizationLevel ENTRY(23, Handle options, int level)
#define SetIntraOpNumThreads ENTRY(24, Handle options, int threads)
#define SetInterOpNumThreads ENTRY(25, Handle options, int threads)
#define CreateRunOptions ENTRY(39, Handle* options)
#define CreateTensorWithDataAsOrtValue \
  ENTRY(49, Handle memory, void* data, size_t bytes, const int64_t* shape, size_t rank, int type, Handle* value)
#define CreateCpuMemoryInfo ENTRY(69, int allocator, int kind, Handle* memory)
#define RunWithBinding ENTRY(133, Handle session, Handle options, Handle binding)
#define CreateIoBinding ENTRY(134, Handle session, Handle* binding)
#define BindInput ENTRY(136, Handle binding, const char* name, Handle value)
#define BindOutput ENTRY(137, Handle binding, const char* name, Handle value)

static Handle session, run_options, binding;

static void check(Handle status) {
  if (status != NULL) require(0, GetErrorMessage(status));
}

static void load(const char* path, const char* release) {
  void* library = dlopen(path, RTLD_LAZY);
  if (library == NULL) require(0, dlerror());
  const ApiBase* (*get_base)(void) = (const ApiBase* (*)(void))dlsym(library, "OrtGetApiBase");
  require(get_base != NULL, "the library is not ONNX Runtime");
  require(strcmp(get_base()->release(), release) == 0, "ONNX Runtime's library is not of its wheel's release");
  table = get_base()->table_for(kApiVersion);
  require(table != NULL, "this ONNX Runtime lacks the version of the C API that the benchmark uses");
}

static Handle wrap(Handle memory, const Tensor* tensor) {
  Handle value = NULL;
  check(CreateTensorWithDataAsOrtValue(memory, tensor->data, tensor->bytes, tensor->shape, tensor->rank,
                                       tensor->element_type, &value));
  return value;
}

void engine_start(int threads, char** arguments, const Tensors* inputs, Tensors* outputs) {
  require(arguments[0] && arguments[1] && arguments[2], "usage: PROGRAM THREADS SHARED_LIBRARY VERSION MODEL");
  load(arguments[0], arguments[1]);

  Handle environment = NULL, options = NULL, memory = NULL;
  check(CreateEnv(kLogErrors, "benchmark", &environment));
  check(CreateSessionOptions(&options));
  check(SetSessionGraphOptimizationLevel(options, kAllOptimisations));
  check(SetIntraOpNumThreads(options, threads));
  check(SetInterOpNumThreads(options, 1));
  check(CreateSession(environment, arguments[2], options, &session));

  check(CreateRunOptions(&run_options));
  check(CreateCpuMemoryInfo(kArenaAllocator, kDefaultMemory, &memory));
  check(CreateIoBinding(session, &binding));
  for (int i = 0; i < inputs->count; ++i) {
    check(BindInput(binding, inputs->items[i].name, wrap(memory, &inputs->items[i])));
  }
  for (int i = 0; i < outputs->count; ++i) {
    check(BindOutput(binding, outputs->items[i].name, wrap(memory, &outputs->items[i])));
  }
  engine_call();
}

void engine_call(void) { check(RunWithBinding(session, run_options, binding)); }

void engine_fetch(const Tensors* outputs) { (void)outputs; }
