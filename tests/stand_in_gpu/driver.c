// A stand-in CUDA driver: memory is untouched mmap, kernels do nothing, and calls are counted.
// `__init__.py` builds it, and says what it can and cannot show. A result of 0 is success.
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <stdint.h>
#include <sys/mman.h>
#include <fcntl.h>
#include <unistd.h>
#include <cuda.h>
#include <driver_types.h>

// In the order of `Counts` in __init__.py.
enum {
  LAUNCHES, BLAS_CALLS, COPIES_TO_CARD, COPIES_TO_HOST, COPIES_WITHIN, COPIES_BETWEEN, MEMSETS,
  SYNCHRONISATIONS, EVENTS, BYTES_TO_CARD, BYTES_TO_HOST, BYTES_WITHIN, BYTES_BETWEEN, TIMINGS,
  COUNTERS
};
static long private_counts[COUNTERS];
static long* counts = private_counts;
#define COUNT(counter, amount) __atomic_fetch_add(&counts[counter], amount, __ATOMIC_RELAXED)

static int setting(const char* name, int otherwise) {
  char* text = getenv(name);
  return text ? atoi(text) : otherwise;
}

// The counts live in a shared file, so that they can be read after the process has ended.
__attribute__((constructor)) static void share_counts(void) {
  const char* path = getenv("FAKE_COUNTS");
  if (!path) return;
  int file = open(path, O_RDWR | O_CREAT, 0644);
  ftruncate(file, sizeof private_counts);
  counts = mmap(0, sizeof private_counts, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
}

static __thread long context = 0;  // The current card's number plus 1, or 0 for none.
static size_t used[16];            // Bytes, by context.
static long last_handle = 4096;
#define NEW_HANDLE ((void*)__atomic_add_fetch(&last_handle, 64, __ATOMIC_RELAXED))
#define TOTAL ((size_t)setting("FAKE_GB", 16) << 30)
#define STOLEN ((size_t)setting("FAKE_STOLEN_MB", 0) << 20)

CUresult cuDeviceGetCount(int* n) {
  *n = setting("FAKE_GPUS", 8);
  return 0;
}

CUresult cuDeviceGet(CUdevice* d, int o) {
  *d = o;
  return 0;
}

CUresult cuDriverGetVersion(int* v) {
  *v = 12080;
  return 0;
}

CUresult cuDeviceGetName(char* s, int l, CUdevice d) {
  snprintf(s, l, "Stand-in");
  return 0;
}

CUresult cuDeviceGetPCIBusId(char* s, int l, CUdevice d) {
  snprintf(s, l, "0000:%02x:00.0", d + 1);
  return 0;
}

CUresult cuDeviceTotalMem(size_t* b, CUdevice d) {
  *b = TOTAL;
  return 0;
}

CUresult cuDeviceGetAttribute(int* v, CUdevice_attribute a, CUdevice d) {
  // An A100's, and 0 for the rest.
  static const int attributes[256] = {
      [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
      [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = 1024,
      [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y] = 1024,
      [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z] = 64,
      [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = 2147483647,
      [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y] = 65535,
      [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z] = 65535,
      [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = 49152,
      [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
      [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK] = 65536,
      [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = 1410000,
      [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 108,
      [CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE] = 1215000,
      [CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH] = 5120,
      [CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE] = 40 << 20,
      [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 2048,
      [CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING] = 1,
      [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 8,
      [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = 166912,
      [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR] = 65536,
      [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = 166912,
      [CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED] = 1,
      [CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED] = 1,
      [CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR] = 32,
  };
  *v = a < 256 ? attributes[a] : 0;
  return 0;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice d, unsigned* f, int* a) {
  *f = 0;
  *a = 0;
  return 0;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* c, CUdevice d) {
  if (setting("FAKE_CTX", 0)) fprintf(stderr, "FAKE context opened on GPU %d\n", d);
  *c = (CUcontext)(long)(d + 1);
  return 0;
}

CUresult cuCtxSetCurrent(CUcontext c) {
  context = (long)c;
  return 0;
}

CUresult cuCtxGetCurrent(CUcontext* c) {
  *c = (CUcontext)context;
  return 0;
}

CUresult cuCtxGetDevice(CUdevice* d) {
  *d = context ? context - 1 : 0;
  return 0;
}

CUresult cuCtxGetStreamPriorityRange(int* a, int* b) {
  *a = 0;
  *b = -5;
  return 0;
}

CUresult cuDeviceCanAccessPeer(int* c, CUdevice a, CUdevice b) {
  *c = 1;
  return 0;
}

CUresult cuMemGetInfo(size_t* f, size_t* t) {
  *t = TOTAL;
  *f = TOTAL - used[context] - ((size_t)setting("FAKE_BUSY_MB", 0) << 20);
  return 0;
}

static void* map(size_t n) {
  return mmap(0, n, 3, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

CUresult cuMemAlloc(CUdeviceptr* p, size_t n) {
  if (used[context] + n + STOLEN > TOTAL) return 2;
  used[context] += n;
  *p = (CUdeviceptr)map(n);
  return 0;
}

CUresult cuMemHostAlloc(void** p, size_t n, unsigned f) {
  *p = map(n);
  return 0;
}

CUresult cuStreamCreate(CUstream* s, unsigned f) {
  *s = NEW_HANDLE;
  return 0;
}

CUresult cuStreamCreateWithPriority(CUstream* s, unsigned f, int p) {
  *s = NEW_HANDLE;
  return 0;
}

CUresult cuEventCreate(CUevent* e, unsigned f) {
  *e = calloc(1, 8);
  return 0;
}

CUresult cuEventRecord(CUevent e, CUstream s) {
  COUNT(EVENTS, 1);
  return 0;
}

CUresult cuEventElapsedTime(float* t, CUevent a, CUevent b) {
  COUNT(TIMINGS, 1);
  *t = .01;
  return 0;
}

CUresult cuStreamSynchronize(CUstream s) {
  COUNT(SYNCHRONISATIONS, 1);
  return 0;
}

CUresult cuCtxSynchronize(void) {
  COUNT(SYNCHRONISATIONS, 1);
  return 0;
}

CUresult cuStreamIsCapturing(CUstream s, CUstreamCaptureStatus* x) {
  *x = 0;
  return 0;
}

CUresult cuModuleLoadData(CUmodule* m, const void* i) {
  *m = NEW_HANDLE;
  return 0;
}

CUresult cuModuleLoadFatBinary(CUmodule* m, const void* i) {
  *m = NEW_HANDLE;
  return 0;
}

CUresult cuModuleLoadDataEx(CUmodule* m, const void* i, unsigned n, CUjit_option* o, void** v) {
  *m = NEW_HANDLE;
  return 0;
}

CUresult cuModuleGetFunction(CUfunction* f, CUmodule m, const char* n) {
  *f = NEW_HANDLE;
  return 0;
}

CUresult cuFuncGetAttribute(int* v, CUfunction_attribute a, CUfunction f) {
  *v = a == 0 ? 1024 : 0;
  return 0;
}

CUresult cuGetErrorName(CUresult e, const char** s) {
  *s = e == 2 ? "CUDA_ERROR_OUT_OF_MEMORY" : "ERR";
  return 0;
}

CUresult cuGetErrorString(CUresult e, const char** s) {
  *s = e == 2 ? "out of memory" : "err";
  return 0;
}

CUresult cuLaunchKernel(CUfunction f, unsigned a, unsigned b, unsigned c, unsigned d, unsigned e,
                        unsigned g, unsigned h, CUstream s, void** k, void** x) {
  COUNT(LAUNCHES, 1);
  return 0;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* c, CUfunction f, void** k, void** x) {
  COUNT(LAUNCHES, 1);
  return 0;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr d, const void* s, size_t n, CUstream t) {
  COUNT(COPIES_TO_CARD, 1);
  COUNT(BYTES_TO_CARD, n);
  if (n <= 64) memcpy((void*)d, s, n);
  return 0;
}

CUresult cuMemcpyDtoHAsync(void* d, CUdeviceptr s, size_t n, CUstream t) {
  COUNT(COPIES_TO_HOST, 1);
  COUNT(BYTES_TO_HOST, n);
  memset(d, 0, n);
  return 0;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr d, CUdeviceptr s, size_t n, CUstream t) {
  COUNT(COPIES_WITHIN, 1);
  COUNT(BYTES_WITHIN, n);
  return 0;
}

CUresult cuMemcpyPeerAsync(CUdeviceptr d, CUcontext a, CUdeviceptr s, CUcontext b, size_t n,
                           CUstream t) {
  COUNT(COPIES_BETWEEN, 1);
  COUNT(BYTES_BETWEEN, n);
  return 0;
}

CUresult cuMemsetD32Async(CUdeviceptr d, unsigned v, size_t n, CUstream t) {
  COUNT(MEMSETS, 1);
  return 0;
}

CUresult cuMemsetD8Async(CUdeviceptr d, unsigned char v, size_t n, CUstream t) {
  COUNT(MEMSETS, 1);
  return 0;
}

static struct {
  CUdeviceptr p;
  size_t n;
  int d;
} mappings[4096];
static int mapped;
CUresult cuMemMap(CUdeviceptr p, size_t n, size_t o, CUmemGenericAllocationHandle h,
                  unsigned long long f) {
  int i = __atomic_fetch_add(&mapped, 1, 0);
  mappings[i].p = p;
  mappings[i].n = n;
  mappings[i].d = h & 15;
  return 0;
}

CUresult cuPointerGetAttribute(void* o, CUpointer_attribute a, CUdeviceptr p) {
  int d = 1;
  for (int i = 0; i < mapped; i++)
    if (p >= mappings[i].p && p < mappings[i].p + mappings[i].n) d = mappings[i].d;
  if (a == 1)
    *(long*)o = d;
  else if (a == 9)
    *(int*)o = d - 1;
  else
    *(int*)o = 2;
  return 0;
}

int cudaGetDeviceCount(int* n) { return cuDeviceGetCount(n); }

int cudaGetDevice(int* d) {
  *d = context ? context - 1 : 0;
  return 0;
}

int cudaSetDevice(int d) {
  context = d + 1;
  return 0;
}

int cudaRuntimeGetVersion(int* v) {
  *v = 12050;
  return 0;
}

int cudaDriverGetVersion(int* v) {
  *v = 12080;
  return 0;
}

int cudaDeviceGetAttribute(int* v, int a, int d) { return cuDeviceGetAttribute(v, a, d); }

int cudaGetDeviceProperties_v2(struct cudaDeviceProp* p, int d) {
  memset(p, 0, sizeof *p);
  strcpy(p->name, "Stand-in");
  p->major = 8;
  p->multiProcessorCount = 108;
  p->maxThreadsPerBlock = 1024;
  p->maxThreadsPerMultiProcessor = 2048;
  p->sharedMemPerBlock = 49152;
  p->sharedMemPerMultiprocessor = 166912;
  p->warpSize = 32;
  p->totalGlobalMem = TOTAL;
  p->clockRate = 1410000;
  p->memoryClockRate = 1215000;
  p->memoryBusWidth = 5120;
  p->l2CacheSize = 40 << 20;
  p->regsPerMultiprocessor = p->regsPerBlock = 65536;
  for (int i = 0; i < 3; i++) {
    p->maxThreadsDim[i] = 1024;
    p->maxGridSize[i] = i ? 65535 : 2147483647;
  }
  return 0;
}

const char* cudaGetErrorString(int e) { return "err"; }

const char* cudaGetErrorName(int e) { return "ERR"; }

void** __cudaRegisterFatBinary(void* f) { return NEW_HANDLE; }

typedef struct {
  unsigned x, y, z;
} D;
static __thread D g, b;
static __thread void* st;
unsigned __cudaPushCallConfiguration(D a, D c, size_t s, void* t) {
  g = a;
  b = c;
  st = t;
  return 0;
}

int __cudaPopCallConfiguration(D* a, D* c, size_t* s, void** t) {
  *a = g;
  *c = b;
  *s = 0;
  *t = st;
  return 0;
}

int cudaLaunchKernel(void* f, D a, D c, void** k, size_t m, void* t) {
  COUNT(LAUNCHES, 1);
  return 0;
}

int cudaLaunchKernelExC() {
  COUNT(LAUNCHES, 1);
  return 0;
}

int cudaMemcpyAsync(void* d, void* s, size_t n, int k, void* t) {
  int counter = k == cudaMemcpyHostToDevice ? COPIES_TO_CARD : k == cudaMemcpyDeviceToHost ? COPIES_TO_HOST : COPIES_WITHIN;
  COUNT(counter, 1);
  COUNT(counter + BYTES_TO_CARD - COPIES_TO_CARD, n);
  return 0;
}

int cudaMemsetAsync(void* p, int v, size_t n, void* t) {
  COUNT(MEMSETS, 1);
  return 0;
}

int cudaStreamSynchronize() {
  COUNT(SYNCHRONISATIONS, 1);
  return 0;
}

int cudaGetFuncBySymbol(void** f, void* s) {
  *f = NEW_HANDLE;
  return 0;
}

int cudaFuncGetAttributes(struct cudaFuncAttributes* a, const void* f) {
  memset(a, 0, sizeof *a);
  a->maxThreadsPerBlock = 1024;
  a->ptxVersion = a->binaryVersion = 80;
  a->numRegs = 32;
  return 0;
}

int cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* n) {
  *n = 2;
  return 0;
}

int cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* n) {
  *n = 2;
  return 0;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* n, CUfunction f, int b, size_t s,
                                                              unsigned l) {
  *n = 2;
  return 0;
}

int cublasCreate_v2(void** h) {
  if (setting("FAKE_FAIL_BLAS", 0)) return 3;
  *h = calloc(1, 8);
  return 0;
}

int cublasLtCreate(void** h) {
  if (setting("FAKE_FAIL_BLAS", 0)) return 3;
  *h = NEW_HANDLE;
  return 0;
}

int cublasGetProperty(int t, int* v) {
  *v = t ? 5 : 12;
  return 0;
}

int cublasGetVersion_v2(void* h, int* v) {
  *v = 120503;
  return 0;
}

const char* cublasGetStatusString(int s) { return "CUBLAS_STATUS_ALLOC_FAILED"; }

int cublasGetPointerMode_v2(void* h, int* m) {
  *m = 0;
  return 0;
}

int cublasGetMathMode(void* h, int* m) {
  *m = 0;
  return 0;
}

int cublasSgemm_v2(void** h) {
  COUNT(BLAS_CALLS, 1);
  return 0;
}

int cublasGemmEx(void** h) {
  COUNT(BLAS_CALLS, 1);
  return 0;
}

int cublasSgemv_v2(void** h) {
  COUNT(BLAS_CALLS, 1);
  return 0;
}

int cublasSgemmEx(void** h) {
  COUNT(BLAS_CALLS, 1);
  return 0;
}

int cublasLtMatmul() {
  COUNT(BLAS_CALLS, 1);
  return 0;
}

int cublasLtMatmulDescCreate(void** d, int c) {
  *d = NEW_HANDLE;
  return 0;
}

int cublasLtMatrixLayoutCreate(void** d) {
  *d = NEW_HANDLE;
  return 0;
}

int cublasLtMatmulPreferenceCreate(void** d) {
  *d = NEW_HANDLE;
  return 0;
}

int cublasLtMatmulAlgoGetHeuristic(void* a, void* b, void* c, void* d, void* e, void* f, void* p,
                                   int n, char* r, int* found) {
  memset(r, 0, 96);
  *found = 1;
  return 0;
}

int cudnnGetProperty(int t, int* v) {
  *v = t == 0 ? 9 : t == 1 ? 10 : 2;
  return 0;
}

size_t cudnnGetVersion() { return 91002; }

int cudnnCreate(void** h) {
  *h = NEW_HANDLE;
  return 0;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* s, void** d) {
  *d = NEW_HANDLE;
  return 0;
}

int nvmlDeviceGetHandleByIndex_v2(int i, void** d) {
  *d = NEW_HANDLE;
  return 0;
}

const char* nvmlErrorString(int e) { return "unsupported"; }

int nvmlDeviceGetCurrPcieLinkGeneration(void* d, unsigned* g) {
  *g = 4;
  return 0;
}

int nvmlDeviceGetCurrPcieLinkWidth(void* d, unsigned* g) {
  *g = 16;
  return 0;
}

int nvmlDeviceGetNvLinkState() { return 3; }

int nvmlDeviceGetGpuFabricInfoV() { return 3; }

int nvmlSystemGetDriverVersion(char* s, unsigned n) {
  strcpy(s, "570.86.15");
  return 0;
}

int nvmlDeviceGetFieldValues() { return 3; }

CUresult cuMemGetAllocationGranularity(size_t* g, const CUmemAllocationProp* p,
                                       CUmemAllocationGranularity_flags f) {
  *g = 2 << 20;
  return 0;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* h, size_t n, const CUmemAllocationProp* p,
                     unsigned long long f) {
  int d = p->location.id + 1;
  if (used[d] + n + STOLEN > TOTAL) return 2;
  used[d] += n;
  *h = n | d;
  return 0;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle h) {
  used[h & 15] -= h & ~15ull;
  return 0;
}

CUresult cuMemAddressReserve(CUdeviceptr* p, size_t n, size_t a, CUdeviceptr x,
                             unsigned long long f) {
  *p = ((CUdeviceptr)map(n + (2 << 20)) + (2 << 20) - 1) & ~((2ull << 20) - 1);
  return 0;
}
