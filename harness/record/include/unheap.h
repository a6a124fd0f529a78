/* Lets a C or C++ engine tell unheap of its frames, scopes, subsystems and allocators.
 *
 * Define UNHEAP_ENABLE for every file to turn the macros on. Without it they compile to nothing, and
 * their arguments are not evaluated. With it there is nothing to link, and unless the program is
 * being recorded, each costs a branch.
 *
 * On Linux, `unheap record` hears the macros. On any platform, the program can write a capture by
 * itself: see the second half of this file.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#if defined(UNHEAP_CAPTURE_NEW) && !defined(UNHEAP_CAPTURE)
#define UNHEAP_CAPTURE
#endif
#if defined(UNHEAP_CAPTURE) && defined(__linux__) && !defined(_GNU_SOURCE)
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#endif

#ifndef UNHEAP_H
#define UNHEAP_H

/* Ends a frame. From the first one on, present calls no longer do. */
#define UNHEAP_FRAME() UNHEAP_REPORT_(1, 0, 0, 0)

/* Say which part of the run begins. A level's name is a C string, and it has its own loading and play. */
#define UNHEAP_LOADING() UNHEAP_REPORT_(15, 0, 0, 0)
#define UNHEAP_PLAY() UNHEAP_REPORT_(16, 0, 0, 0)
#define UNHEAP_LEVEL(name) UNHEAP_REPORT_NAME_(17, name, 0)

/* Scopes nest, on each thread. */
#define UNHEAP_SCOPE_BEGIN() UNHEAP_REPORT_(2, 0, 0, 0)
#define UNHEAP_SCOPE_END() UNHEAP_REPORT_(3, 0, 0, 0)

/* Gives this thread's new blocks a subsystem's name, which is a C string. Tags nest. */
#define UNHEAP_TAG_PUSH(name) UNHEAP_REPORT_NAME_(4, name, 0)
#define UNHEAP_TAG_POP() UNHEAP_REPORT_(5, 0, 0, 0)

/* Names this thread in a capture. `unheap record` takes the system's names. */
#define UNHEAP_THREAD_NAME(name) UNHEAP_REPORT_NAME_(18, name, 0)

/* Leaves out this thread's calls to malloc and new. Put these around those that get memory for an
 * allocator whose blocks you report. */
#define UNHEAP_IGNORE_BEGIN() UNHEAP_REPORT_(6, 0, 0, 0)
#define UNHEAP_IGNORE_END() UNHEAP_REPORT_(7, 0, 0, 0)

/* Your own allocator's calls. Report a new block after the call, and a free before it. A null block
 * is a failure. An alignment of 0 is unknown. */
#define UNHEAP_ALLOC(block, size, align) UNHEAP_REPORT_(8, block, size, align)
#define UNHEAP_ALLOC_ZEROED(block, size, align) UNHEAP_REPORT_(9, block, size, align)
#define UNHEAP_FREE(block) UNHEAP_REPORT_(10, block, 0, 0)
#define UNHEAP_REALLOC_BEGIN(old_block) UNHEAP_REPORT_(11, old_block, 0, 0)
#define UNHEAP_REALLOC_END(new_block, size) UNHEAP_REPORT_(12, new_block, size, 0)

/* As UNHEAP_ALLOC, for a block of an arena or a pool. The allocator's name is a C string. */
#define UNHEAP_ALLOC_IN(allocator, block, size, align, lifetime) \
    UNHEAP_REPORT_IN_(allocator, block, size, align, lifetime)

/* Lifetimes: no promise, dead before this many frame marks (1 to 65535), or before its scope ends. */
#define UNHEAP_ANY_LIFETIME 0U
#define UNHEAP_FRAMES(count) (count)
#define UNHEAP_THIS_SCOPE 0xffffffffU

/* Frees every block that the named allocator has served. */
#define UNHEAP_RESET(allocator) UNHEAP_REPORT_NAME_(14, allocator, 0)

#if defined(UNHEAP_ENABLE) || defined(UNHEAP_CAPTURE)

#include <stddef.h>
#include <string.h>
#ifdef __linux__
#include <dlfcn.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef void (*unheap_reporter)(unsigned, const void *, size_t, size_t);

/* The running capture, or null. Each DLL has its own: set that to the program's. */
extern unheap_reporter unheap_capture;
#ifdef _WIN32
__declspec(selectany) unheap_reporter unheap_capture = 0;
#else
__attribute__((weak, visibility("default"))) unheap_reporter unheap_capture = 0;
#endif

#ifdef __cplusplus
}
#endif

/* Looked up by name, since a weak reference is null for good in a program that is not PIE. */
static inline unheap_reporter unheap_recorder_(void) {
    unheap_reporter report = 0;
#ifdef __linux__
    static char unknown;
    static void *cached = &unknown;
    void *found = __atomic_load_n(&cached, __ATOMIC_RELAXED);
    if (found == &unknown) {
        found = dlsym(NULL, "unheap_record_report");
        __atomic_store_n(&cached, found, __ATOMIC_RELAXED);
    }
    memcpy(&report, &found, sizeof report);
#endif
    return report;
}

static inline void unheap_report_(unsigned kind, const void *pointer, size_t size, size_t align) {
    const unheap_reporter report = unheap_capture ? unheap_capture : unheap_recorder_();
    if (report) report(kind, pointer, size, align);
}

static inline void unheap_report_name_(unsigned kind, const char *name, size_t value) {
    unheap_report_(kind, name, strlen(name), value);
}

typedef struct {
    const char *allocator;
    size_t name_bytes, lifetime;
    const void *block;
} unheap_named_block_;

/* A capture takes both reports in one call, which halves their cost. */
static inline void unheap_report_in_(const char *allocator, const void *block, size_t size, size_t align, size_t lifetime) {
    const unheap_named_block_ named = {allocator, strlen(allocator), lifetime, block};
    if (unheap_capture) {
        unheap_capture(19, &named, size, align);
    } else {
        unheap_report_(13, allocator, named.name_bytes, lifetime);
        unheap_report_(8, block, size, align);
    }
}

#define UNHEAP_REPORT_IN_(allocator, block, size, align, lifetime) \
    unheap_report_in_(allocator, block, size, align, lifetime)
#define UNHEAP_REPORT_(kind, pointer, size, align) unheap_report_(kind, pointer, size, align)
#define UNHEAP_REPORT_NAME_(kind, name, value) unheap_report_name_(kind, name, value)

#else

#define UNHEAP_DISABLED_
#define UNHEAP_REPORT_(kind, pointer, size, align) \
    ((void)sizeof(pointer), (void)sizeof(size), (void)sizeof(align))
#define UNHEAP_REPORT_NAME_(kind, name, value) ((void)sizeof(name), (void)sizeof(value))
#define UNHEAP_REPORT_IN_(allocator, block, size, align, lifetime) \
    (UNHEAP_REPORT_NAME_(13, allocator, lifetime), UNHEAP_ALLOC(block, size, align))

#endif

/* Ends a capture before exit() would, as a game that leaves by _exit or TerminateProcess must. */
#define UNHEAP_CAPTURE_STOP() UNHEAP_REPORT_(37, 0, 0, 0)

#endif

/* ---- A capture from inside the game --------------------------------------------------------------
 *
 * In one source file, before any other #include:
 *
 *     #define UNHEAP_CAPTURE_NEW    // or UNHEAP_CAPTURE, which leaves new and delete alone
 *     #include "unheap.h"
 *
 * The capture starts before main, and ends at exit. It goes to unheap.uhc, or to the file that the
 * variable UNHEAP_CAPTURE_FILE names. That source file may also define:
 *
 *     UNHEAP_CAPTURE_STACKS               the return addresses to keep for each block, up to 64
 *     UNHEAP_CAPTURE_WRITE(bytes, count)  takes the place of the file; nonzero if all were written
 *     UNHEAP_CAPTURE_NO_OS                call no operating system, which needs the two beside it
 *     UNHEAP_CAPTURE_MILLISECONDS()       a steady clock, which must not allocate
 *     UNHEAP_CAPTURE_PLATFORM             the platform's name, such as "Switch"
 *     UNHEAP_CAPTURE_YIELD()              lets another thread run, even one of lower priority
 *     UNHEAP_CAPTURE_BACKTRACE(to, most)  stores return addresses in a void *[], and gives their count
 */
#if defined(UNHEAP_CAPTURE) && !defined(UNHEAP_CAPTURE_DEFINED_)
#define UNHEAP_CAPTURE_DEFINED_

#ifdef UNHEAP_DISABLED_
#error "unheap.h was included earlier without UNHEAP_ENABLE; define that for every file"
#endif
#ifndef UNHEAP_CAPTURE_STACKS
#define UNHEAP_CAPTURE_STACKS 0
#elif UNHEAP_CAPTURE_STACKS + 0 < 1 || UNHEAP_CAPTURE_STACKS + 0 > 64
#error "UNHEAP_CAPTURE_STACKS is a count of return addresses, from 1 to 64"
#endif

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>

#if defined(_MSC_VER) && !defined(__clang__)
#include <intrin.h>
#define UNHEAP_CALLER_ _ReturnAddress()
#define UNHEAP_NOINLINE_ __declspec(noinline)
#define UNHEAP_THREAD_LOCAL_ __declspec(thread)
#define UNHEAP_SWAP_IF_FREE_(lock, owner) _InterlockedCompareExchange(lock, owner, 0)
#define UNHEAP_RELEASE_(lock) _InterlockedExchange(lock, 0)
#define UNHEAP_LOAD_(flag) (*(flag))
#define UNHEAP_STORE_(flag, value) (*(flag) = (value))
#define UNHEAP_INCREMENT_(count) _InterlockedIncrement(count)
#else
#define UNHEAP_CALLER_ __builtin_return_address(0)
#define UNHEAP_NOINLINE_ __attribute__((noinline))
#define UNHEAP_THREAD_LOCAL_ __thread
#define UNHEAP_SWAP_IF_FREE_(lock, owner) __sync_val_compare_and_swap(lock, 0, owner)
#define UNHEAP_RELEASE_(lock) __atomic_store_n(lock, 0, __ATOMIC_RELEASE)
#define UNHEAP_LOAD_(flag) __atomic_load_n(flag, __ATOMIC_RELAXED)
#define UNHEAP_STORE_(flag, value) __atomic_store_n(flag, value, __ATOMIC_RELAXED)
#define UNHEAP_INCREMENT_(count) __sync_add_and_fetch(count, 1)
#endif

enum {
    UNHEAP_CHUNK_BYTES_ = 1 << 16,
    /* A call's records never take more, even with a module and a stack. */
    UNHEAP_CALL_BYTES_ = 4096,
    UNHEAP_NAME_BYTES_ = 256,
    UNHEAP_PATH_BYTES_ = 1024,
    UNHEAP_ID_BYTES_ = 32,
    UNHEAP_MODULES_ = 64,
    /* A crash loses the calls of at most so long. */
    UNHEAP_FLUSH_MS_ = 10,
    /* Kinds of record, with the numbers that the macros give. The rest have a name, or nothing. */
    UNHEAP_FRAME_ = 1,
    UNHEAP_ALLOC_ = 8,
    UNHEAP_ALLOC_ZEROED_,
    UNHEAP_FREE_,
    UNHEAP_REALLOC_BEGIN_,
    UNHEAP_REALLOC_END_,
    UNHEAP_ALLOCATOR_,
    UNHEAP_NAMED_ALLOC_ = 19,
    UNHEAP_START_ = 32,
    UNHEAP_THREAD_,
    UNHEAP_TIME_,
    UNHEAP_STACK_,
    UNHEAP_MODULE_,
    UNHEAP_END_,
    UNHEAP_HOOKED_ = 0x80
};

/* An executable or a library. `bias` is what an address exceeds its offset by. */
typedef struct {
    uintptr_t start, end, bias;
    size_t id_bytes;
    unsigned char id[UNHEAP_ID_BYTES_];
    char path[UNHEAP_PATH_BYTES_];
} unheap_module_;

/* ---- What each system gives ---- */

#if defined(UNHEAP_CAPTURE_NO_OS) || !(defined(_WIN32) || defined(__unix__) || defined(__APPLE__))

#if !defined(UNHEAP_CAPTURE_WRITE) || !defined(UNHEAP_CAPTURE_MILLISECONDS)
#error "define UNHEAP_CAPTURE_WRITE and UNHEAP_CAPTURE_MILLISECONDS for this platform"
#endif
#define UNHEAP_SYSTEM_ "a console"
#define UNHEAP_TICK_() ((uint64_t)(UNHEAP_CAPTURE_MILLISECONDS()))

static inline int unheap_prepare_(void (*on_fork)(void)) { return (void)on_fork, 1; }
static inline void unheap_program_(char *path) { path[0] = 0; }
static inline void unheap_yield_(unsigned tries) { (void)tries; }

#elif defined(_WIN32)

#include <windows.h>

#define UNHEAP_SYSTEM_ "Windows"
#define UNHEAP_TICK_() GetTickCount()
#define UNHEAP_HAS_TLS_SLOT_
#define UNHEAP_FINDS_MODULES_

/* mingw's thread-local variables come from malloc. */
static DWORD unheap_tls_slot_;
static HANDLE unheap_file_;

static inline int unheap_prepare_(void (*on_fork)(void)) {
    (void)on_fork;
    unheap_tls_slot_ = TlsAlloc();
    return unheap_tls_slot_ != TLS_OUT_OF_INDEXES;
}

static inline uint64_t unheap_milliseconds_(void) {
    LARGE_INTEGER count, per_second;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&per_second);
    return (uint64_t)((double)count.QuadPart * 1e3 / (double)per_second.QuadPart);
}

static inline void unheap_yield_(unsigned tries) { Sleep(tries < 1000 ? 0 : 1); }

static inline int unheap_open_(void) {
    WCHAR path[UNHEAP_PATH_BYTES_] = L"unheap.uhc";
    if (GetEnvironmentVariableW(L"UNHEAP_CAPTURE_FILE", path, UNHEAP_PATH_BYTES_) >= UNHEAP_PATH_BYTES_) return 0;
    unheap_file_ = CreateFileW(path, GENERIC_WRITE, FILE_SHARE_READ, NULL, CREATE_ALWAYS, FILE_ATTRIBUTE_NORMAL, NULL);
    return unheap_file_ != INVALID_HANDLE_VALUE;
}

static inline int unheap_write_(const unsigned char *bytes, size_t count) {
    DWORD written;
    return WriteFile(unheap_file_, bytes, (DWORD)count, &written, NULL) && written == count;
}

static inline void unheap_shorten_(uint64_t bytes) {
    LARGE_INTEGER end;
    end.QuadPart = (LONGLONG)bytes;
    if (SetFilePointerEx(unheap_file_, end, NULL, FILE_BEGIN)) SetEndOfFile(unheap_file_);
}

static inline void unheap_complain_(const char *text) {
    DWORD written;
    OutputDebugStringA(text);
    WriteFile(GetStdHandle(STD_ERROR_HANDLE), text, (DWORD)strlen(text), &written, NULL);
}

static inline void unheap_path_of_(HMODULE module, char *path) {
    WCHAR wide[UNHEAP_PATH_BYTES_ / 3];
    const int length = (int)GetModuleFileNameW(module, wide, UNHEAP_PATH_BYTES_ / 3);
    path[WideCharToMultiByte(CP_UTF8, 0, wide, length, path, UNHEAP_PATH_BYTES_ - 1, NULL, NULL)] = 0;
}

static inline void unheap_program_(char *path) { unheap_path_of_(NULL, path); }

static inline int unheap_backtrace_(void **addresses, int most) {
    return RtlCaptureStackBackTrace(0, (DWORD)most, addresses, NULL);
}

/* Its id is that of its PDB, or else its time stamp, checksum and size. */
static inline void unheap_find_module_(uintptr_t address, unheap_module_ *module) {
    const DWORD by_address = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    HMODULE handle;
    if (!GetModuleHandleExW(by_address, (LPCWSTR)address, &handle)) return;
    const char *const base = (const char *)handle;
    const IMAGE_NT_HEADERS *const headers = (const IMAGE_NT_HEADERS *)(base + ((const IMAGE_DOS_HEADER *)base)->e_lfanew);
    const IMAGE_DATA_DIRECTORY debug = headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_DEBUG];
    const DWORD stamp[3] = {headers->FileHeader.TimeDateStamp, headers->OptionalHeader.CheckSum, headers->OptionalHeader.SizeOfImage};
    module->start = module->bias = (uintptr_t)base;
    module->end = module->start + headers->OptionalHeader.SizeOfImage;
    memcpy(module->id, stamp, module->id_bytes = sizeof stamp);
    for (size_t index = 0; index < debug.Size / sizeof(IMAGE_DEBUG_DIRECTORY); index++) {
        const IMAGE_DEBUG_DIRECTORY *const entry = (const IMAGE_DEBUG_DIRECTORY *)(base + debug.VirtualAddress) + index;
        const char *const data = base + entry->AddressOfRawData;
        if (entry->Type == IMAGE_DEBUG_TYPE_CODEVIEW && memcmp(data, "RSDS", 4) == 0) memcpy(module->id, data + 4, module->id_bytes = 20);
    }
    unheap_path_of_(handle, module->path);
}

#else

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <unwind.h>

#if defined(__ANDROID__)
#define UNHEAP_SYSTEM_ "Android"
#elif defined(__linux__)
#define UNHEAP_SYSTEM_ "Linux"
#elif defined(__APPLE__)
#define UNHEAP_SYSTEM_ "macOS or iOS"
#else
#define UNHEAP_SYSTEM_ "Unix"
#endif
#ifdef CLOCK_MONOTONIC_COARSE
#define UNHEAP_TICK_() unheap_read_clock_(CLOCK_MONOTONIC_COARSE)
#else
#define UNHEAP_TICK_() unheap_milliseconds_()
#endif
#define UNHEAP_UNWINDS_

static int unheap_file_;
static struct stat unheap_opened_;
/* A write beyond the limit on a file's size would end the game with a signal. */
static rlim_t unheap_room_;

static inline int unheap_prepare_(void (*on_fork)(void)) {
    /* NOLINTNEXTLINE(concurrency-mt-unsafe) */
    const int is_recorded = getenv("LD_PRELOAD") && unheap_recorder_();
    return !is_recorded && pthread_atfork(NULL, NULL, on_fork) == 0;
}

static inline uint64_t unheap_read_clock_(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static inline uint64_t unheap_milliseconds_(void) { return unheap_read_clock_(CLOCK_MONOTONIC); }

static inline void unheap_yield_(unsigned tries) {
    const struct timespec moment = {0, 50000};
    (void)(tries < 100 ? sched_yield() : nanosleep(&moment, NULL));
}

/* A pipe's end would end the game with a signal. A second copy of the game must not write into the
 * first one's file. A high descriptor is not taken for a standard stream that was closed. */
static inline int unheap_open_(void) {
    const char *const path = getenv("UNHEAP_CAPTURE_FILE"); /* NOLINT(concurrency-mt-unsafe) */
    const int file = open(path ? path : "unheap.uhc", O_WRONLY | O_CREAT | O_NONBLOCK, 0666);
    struct rlimit limit;
    if (file < 0) return 0;
    unheap_file_ = fcntl(file, F_DUPFD_CLOEXEC, 100);
    close(file);
    unheap_room_ = getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
    if (fstat(unheap_file_, &unheap_opened_) != 0 || S_ISFIFO(unheap_opened_.st_mode)) return 0;
    if (!S_ISREG(unheap_opened_.st_mode)) return 1;
    return (flock(unheap_file_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) && ftruncate(unheap_file_, 0) == 0;
}

/* The game may have closed the descriptor, and then been given it for a file of its own. */
static inline int unheap_owns_file_(struct stat *now) {
    return fstat(unheap_file_, now) == 0 && now->st_dev == unheap_opened_.st_dev && now->st_ino == unheap_opened_.st_ino;
}

static inline void unheap_shorten_(uint64_t bytes) {
    struct stat now;
    if (unheap_owns_file_(&now)) (void)!ftruncate(unheap_file_, (off_t)bytes);
}

static inline int unheap_write_(const unsigned char *bytes, size_t count) {
    struct stat now;
    if (!unheap_owns_file_(&now)) return 0;
    while (count > 0 && unheap_room_ > 0) {
        const ssize_t written = write(unheap_file_, bytes, count < unheap_room_ ? count : (size_t)unheap_room_);
        if (written < 0 && errno == EINTR) continue;
        if (written <= 0) break;
        bytes += written;
        count -= (size_t)written;
        unheap_room_ -= (rlim_t)written;
    }
    return count == 0;
}

static inline void unheap_complain_(const char *text) { (void)!write(STDERR_FILENO, text, strlen(text)); }

static inline void unheap_program_(char *path) {
    const ssize_t length = readlink("/proc/self/exe", path, UNHEAP_PATH_BYTES_ - 1);
    path[length < 0 ? 0 : length] = 0;
}

typedef struct {
    void **next, **end;
} unheap_unwinding_;

static inline _Unwind_Reason_Code unheap_unwind_(struct _Unwind_Context *context, void *state) {
    unheap_unwinding_ *const unwinding = (unheap_unwinding_ *)state;
    *unwinding->next = (void *)_Unwind_GetIP(context);
    return *unwinding->next && ++unwinding->next < unwinding->end ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static inline int unheap_backtrace_(void **addresses, int most) {
    unheap_unwinding_ unwinding = {addresses, addresses + most};
    _Unwind_Backtrace(unheap_unwind_, &unwinding);
    return (int)(unwinding.next - addresses);
}

#if defined(__linux__) && UNHEAP_CAPTURE_STACKS
#include <link.h>

#define UNHEAP_FINDS_MODULES_

static inline void unheap_find_build_id_(const char *note, const char *end, unheap_module_ *module) {
    ElfW(Nhdr) header;
    for (; note + sizeof header <= end; note += (header.n_descsz + 3) & ~3U) {
        memcpy(&header, note, sizeof header);
        note += sizeof header + ((header.n_namesz + 3) & ~3U);
        const int is_id = header.n_type == NT_GNU_BUILD_ID && header.n_namesz == 4 && memcmp(note - 4, "GNU", 4) == 0;
        if (is_id && header.n_descsz <= UNHEAP_ID_BYTES_) memcpy(module->id, note, module->id_bytes = header.n_descsz);
    }
}

/* On entry, the module's start is the address to look for. */
static inline int unheap_try_module_(struct dl_phdr_info *info, size_t size, void *found) {
    unheap_module_ *const module = (unheap_module_ *)found;
    const ElfW(Phdr) *const end = info->dlpi_phdr + info->dlpi_phnum, *segment = info->dlpi_phdr;
    (void)size;
    while (segment < end && (segment->p_type != PT_LOAD || module->start - info->dlpi_addr - segment->p_vaddr >= segment->p_memsz)) segment++;
    if (segment == end) return 0;
    module->bias = info->dlpi_addr;
    module->start = module->bias + segment->p_vaddr;
    module->end = module->start + segment->p_memsz;
    for (segment = info->dlpi_phdr; segment < end; segment++) {
        const char *const notes = (const char *)(module->bias + segment->p_vaddr);
        if (segment->p_type == PT_NOTE) unheap_find_build_id_(notes, notes + segment->p_memsz, module);
    }
    const size_t length = strnlen(info->dlpi_name, UNHEAP_PATH_BYTES_ - 1);
    ((char *)memcpy(module->path, info->dlpi_name, length))[length] = 0;
    if (length == 0) unheap_program_(module->path);
    return 1;
}

static inline void unheap_find_module_(uintptr_t address, unheap_module_ *module) {
    module->start = address;
    dl_iterate_phdr(unheap_try_module_, module);
}
#endif

#endif

#ifndef UNHEAP_CAPTURE_WRITE
#define UNHEAP_CAPTURE_WRITE(bytes, count) unheap_write_(bytes, count)
#define UNHEAP_OPEN_() unheap_open_()
#define UNHEAP_HAS_FILE_
#define UNHEAP_COMPLAIN_(text) unheap_complain_("unheap: " text "\n")
#else
#define UNHEAP_OPEN_() 1
#define UNHEAP_COMPLAIN_(text) ((void)0)
#endif
#ifndef UNHEAP_CAPTURE_MILLISECONDS
#define UNHEAP_CAPTURE_MILLISECONDS() unheap_milliseconds_()
#endif
#ifndef UNHEAP_CAPTURE_PLATFORM
#define UNHEAP_CAPTURE_PLATFORM UNHEAP_SYSTEM_
#endif
#ifndef UNHEAP_CAPTURE_YIELD
#define UNHEAP_YIELD_(tries) unheap_yield_(tries)
#else
#define UNHEAP_YIELD_(tries) UNHEAP_CAPTURE_YIELD()
#endif
#if defined(UNHEAP_CAPTURE_BACKTRACE)
#elif defined(UNHEAP_UNWINDS_) || defined(UNHEAP_HAS_TLS_SLOT_)
#define UNHEAP_CAPTURE_BACKTRACE(to, most) unheap_backtrace_(to, most)
#else
#define UNHEAP_CAPTURE_BACKTRACE(to, most) 0
#endif

/* Callers must find errno, and Windows' last error, as they left them. */
#ifdef UNHEAP_HAS_TLS_SLOT_
#define UNHEAP_KEEPING_ERRORS_(work) do { const DWORD last_ = GetLastError(); const int errno_ = errno; work; errno = errno_; SetLastError(last_); } while (0)
#else
#define UNHEAP_KEEPING_ERRORS_(work) do { const int errno_ = errno; work; errno = errno_; } while (0)
#endif

/* ---- The records ---- */

/* All threads write to one buffer under one lock, which is what puts their calls in order. */
static struct {
    /* The number of the thread that has the lock, or 0. */
    volatile long owner;
    volatile long threads, is_running;
    int has_started;
    uint64_t written_bytes;
    /* As the latest records gave them. */
    long thread;
    uint64_t now_ms;
    uintptr_t address, stack[UNHEAP_CAPTURE_STACKS + 1];
    uint64_t tick, start_ms, flushed_ms;
    uint32_t sum, sum_of_sums;
    /* Forgotten with each chunk, so that a library that is loaded in another's place is noticed. */
    struct { uintptr_t start, end; } modules[UNHEAP_MODULES_];
    int module_count;
    unsigned char *next, chunk[UNHEAP_CHUNK_BYTES_];
} unheap_;

static inline unsigned char *unheap_put_(unsigned char *to, uint64_t number) {
    for (; number >= 0x80; number >>= 7) *to++ = (unsigned char)(number | 0x80);
    *to++ = (unsigned char)number;
    return to;
}

static inline unsigned char *unheap_put_address_(unsigned char *to, uintptr_t address, uintptr_t *previous) {
    const uint64_t step = (uint64_t)address - (uint64_t)*previous;
    *previous = address;
    return unheap_put_(to, step << 1 ^ (0 - (step >> 63)));
}

static inline unsigned char *unheap_put_bytes_(unsigned char *to, const void *bytes, size_t count) {
    return (unsigned char *)memcpy(unheap_put_(to, count), bytes, count) + count;
}

static inline void unheap_put_word_(unsigned char *to, uint32_t word) {
    for (int index = 0; index < 4; index++) to[index] = (unsigned char)(word >> 8 * index);
}

/* Adler-32, whose sums cannot overflow within 5,552 bytes. */
static inline uint32_t unheap_add_to_checksum_(const unsigned char *byte, const unsigned char *end) {
    uint32_t sum = unheap_.sum, sum_of_sums = unheap_.sum_of_sums;
    while (byte < end) {
        const unsigned char *const stop = end - byte > 5552 ? byte + 5552 : end;
        for (; stop - byte >= 4; byte += 4) {
            sum_of_sums += 4 * (sum + byte[0]) + 3U * byte[1] + 2U * byte[2] + byte[3];
            sum += (uint32_t)byte[0] + byte[1] + byte[2] + byte[3];
        }
        while (byte < stop) sum_of_sums += sum += *byte++;
        sum %= 65521;
        sum_of_sums %= 65521;
    }
    unheap_.sum = sum;
    unheap_.sum_of_sums = sum_of_sums;
    return sum_of_sums << 16 | sum;
}

static inline void unheap_write_chunk_(void) {
    static const unsigned char signature[12] = {0x89, 'U', 'H', 'C', '\r', '\n', 0x1a, '\n', 1};
    const size_t count = (size_t)(unheap_.next - unheap_.chunk);
    unheap_put_word_(unheap_.chunk, (uint32_t)count - 8);
    unheap_put_word_(unheap_.chunk + 4, unheap_add_to_checksum_(unheap_.chunk + 8, unheap_.next));
    if (unheap_.written_bytes == 0 && UNHEAP_CAPTURE_WRITE(signature, sizeof signature)) unheap_.written_bytes = sizeof signature;
    if (unheap_.written_bytes > 0 && UNHEAP_CAPTURE_WRITE(unheap_.chunk, count)) {
        unheap_.written_bytes += count;
        return;
    }
    UNHEAP_STORE_(&unheap_.is_running, 0);
    UNHEAP_COMPLAIN_("the capture has stopped, as its file cannot be written");
#ifdef UNHEAP_HAS_FILE_
    /* A file of whole chunks would pass for one that lacks only the moment before a crash. */
    if (unheap_.written_bytes > 0) unheap_shorten_(unheap_.written_bytes - 1);
#endif
}

static UNHEAP_NOINLINE_ void unheap_flush_(void) {
    if (unheap_.is_running && unheap_.next > unheap_.chunk + 8) UNHEAP_KEEPING_ERRORS_(unheap_write_chunk_());
    unheap_.next = unheap_.chunk + 8;
    unheap_.flushed_ms = unheap_.now_ms;
    unheap_.module_count = 0;
}

static UNHEAP_NOINLINE_ void unheap_note_time_(void) {
    unheap_.now_ms = (uint64_t)(UNHEAP_CAPTURE_MILLISECONDS()) - unheap_.start_ms;
    if (unheap_.now_ms - unheap_.flushed_ms >= UNHEAP_FLUSH_MS_) unheap_flush_();
    *unheap_.next = UNHEAP_TIME_;
    unheap_.next = unheap_put_(unheap_.next + 1, unheap_.now_ms);
}

#ifdef UNHEAP_HAS_TLS_SLOT_
static inline void unheap_set_thread_(long number) { TlsSetValue(unheap_tls_slot_, (void *)(intptr_t)number); }

static inline long unheap_get_thread_(void) {
    const DWORD last_error = GetLastError();
    const long number = (long)(intptr_t)TlsGetValue(unheap_tls_slot_);
    SetLastError(last_error);
    return number;
}
#else
static UNHEAP_THREAD_LOCAL_ long unheap_own_number_;

static inline void unheap_set_thread_(long number) { unheap_own_number_ = number; }
static inline long unheap_get_thread_(void) { return unheap_own_number_; }
#endif

/* From 1, in the order of first calls. It is negative while the thread's calls are left out. */
static inline long unheap_thread_(void) {
    long number = unheap_get_thread_();
    if (number == 0) unheap_set_thread_(number = UNHEAP_INCREMENT_(&unheap_.threads));
    return number;
}

/* Gives up once the capture has ended, since an exit may kill the thread that has the lock. */
static UNHEAP_NOINLINE_ int unheap_wait_for_lock_(long thread) {
    for (unsigned tries = 0; UNHEAP_LOAD_(&unheap_.is_running); tries++) {
        if (UNHEAP_SWAP_IF_FREE_(&unheap_.owner, thread) == 0) return 1;
        UNHEAP_KEEPING_ERRORS_(UNHEAP_YIELD_(tries));
    }
    return 0;
}

/* Takes the lock and makes room for a call. Fails after the end, and for the write callback's own calls. */
static inline int unheap_lock_(long thread) {
    const long owner = UNHEAP_SWAP_IF_FREE_(&unheap_.owner, thread);
    if (owner == thread || (owner != 0 && !unheap_wait_for_lock_(thread))) return 0;
    if (unheap_.next > unheap_.chunk + UNHEAP_CHUNK_BYTES_ - UNHEAP_CALL_BYTES_) unheap_flush_();
    if (unheap_.is_running) return 1;
    UNHEAP_RELEASE_(&unheap_.owner);
    return 0;
}

#ifdef UNHEAP_FINDS_MODULES_
static inline int unheap_knows_module_(uintptr_t address) {
    for (int index = 0; index < unheap_.module_count; index++) {
        if (unheap_.modules[index].start <= address && address < unheap_.modules[index].end) return 1;
    }
    return 0;
}

/* Lets go of the lock meanwhile, since a thread that is loading a library may be waiting for it. */
static inline int unheap_put_module_(long thread, uintptr_t address) {
    unheap_module_ module;
    module.end = module.id_bytes = 0;
    UNHEAP_RELEASE_(&unheap_.owner);
    UNHEAP_KEEPING_ERRORS_(unheap_find_module_(address, &module));
    if (!unheap_lock_(thread)) return 0;
    if (module.end == 0) return 1;
    unheap_.module_count %= UNHEAP_MODULES_;
    unheap_.modules[unheap_.module_count].start = module.start;
    unheap_.modules[unheap_.module_count++].end = module.end;
    *unheap_.next++ = UNHEAP_MODULE_;
    unheap_.next = unheap_put_(unheap_put_(unheap_put_(unheap_.next, module.start), module.end - module.start), module.bias);
    unheap_.next = unheap_put_bytes_(unheap_put_bytes_(unheap_.next, module.path, strlen(module.path)), module.id, module.id_bytes);
    return 1;
}
#endif

/* The same as unheap_lock_, and then writes the call stack from `caller` outwards. */
static inline int unheap_lock_with_stack_(long thread, void *caller) {
    enum { OWN_FRAMES = 6 };
    void *all[OWN_FRAMES + UNHEAP_CAPTURE_STACKS], **first = all;
    int depth = 0;
    if (UNHEAP_CAPTURE_STACKS > 1 && UNHEAP_LOAD_(&unheap_.is_running)) {
        /* A platform's own unwinder may allocate. */
        unheap_set_thread_(-thread);
        UNHEAP_KEEPING_ERRORS_(depth = (int)UNHEAP_CAPTURE_BACKTRACE(all, OWN_FRAMES + UNHEAP_CAPTURE_STACKS));
        unheap_set_thread_(thread);
    }
    for (; depth > 0 && *first != caller; depth--) first++;
    if (depth == 0) first = &caller;
    depth = depth < 1 ? 1 : depth > UNHEAP_CAPTURE_STACKS ? UNHEAP_CAPTURE_STACKS : depth;
    if (!unheap_lock_(thread)) return 0;
#ifdef UNHEAP_FINDS_MODULES_
    for (int index = 0; index < depth; index++) {
        const uintptr_t address = (uintptr_t)first[index];
        if (!unheap_knows_module_(address) && !unheap_put_module_(thread, address)) return 0;
    }
#endif
    *unheap_.next++ = UNHEAP_STACK_;
    *unheap_.next++ = (unsigned char)depth;
    for (int index = 0; index < depth; index++) unheap_.next = unheap_put_address_(unheap_.next, (uintptr_t)first[index], &unheap_.stack[index]);
    return 1;
}

static inline unsigned char *unheap_put_name_(unsigned char *to, const void *name, size_t count) {
    return unheap_put_bytes_(to, name, count < UNHEAP_NAME_BYTES_ ? count : (size_t)UNHEAP_NAME_BYTES_);
}

/* Takes the lock, and writes the stack, the time and the thread if need be. Null if there is no capture. */
static inline unsigned char *unheap_begin_record_(int is_frame, void *caller) {
    const long thread = unheap_thread_();
    if (thread < 0) return NULL;
    /* A coarse clock is several times as quick, and says when the exact one is worth reading. */
    const uint64_t tick = UNHEAP_TICK_();
    if (!(UNHEAP_CAPTURE_STACKS > 0 && caller ? unheap_lock_with_stack_(thread, caller) : unheap_lock_(thread))) return NULL;
    if (tick != unheap_.tick || is_frame) {
        unheap_.tick = tick;
        unheap_note_time_();
    }
    if (thread == unheap_.thread) return unheap_.next;
    unheap_.thread = thread;
    *unheap_.next = UNHEAP_THREAD_;
    return unheap_put_(unheap_.next + 1, (uint64_t)thread);
}

static inline void unheap_put_call_(unsigned kind, const void *pointer, size_t size, size_t align, void *caller) {
    const unsigned plain = kind & ~(unsigned)UNHEAP_HOOKED_;
    const int is_new = plain == UNHEAP_ALLOC_ || plain == UNHEAP_ALLOC_ZEROED_ || plain == UNHEAP_NAMED_ALLOC_;
    unsigned char *to = unheap_begin_record_(kind == UNHEAP_FRAME_, is_new || plain == UNHEAP_REALLOC_END_ ? caller : NULL);
    if (!to) return;
    if (kind == UNHEAP_NAMED_ALLOC_) {
        const unheap_named_block_ *const named = (const unheap_named_block_ *)pointer;
        *to = UNHEAP_ALLOCATOR_;
        to = unheap_put_(unheap_put_name_(to + 1, named->allocator, named->name_bytes), named->lifetime);
        kind = UNHEAP_ALLOC_;
        pointer = named->block;
    }
    *to++ = (unsigned char)kind;
    if (is_new || plain == UNHEAP_REALLOC_END_) {
        to = unheap_put_(unheap_put_address_(to, (uintptr_t)pointer, &unheap_.address), size);
        if (is_new) to = unheap_put_(to, align);
    } else if (plain == UNHEAP_FREE_ || plain == UNHEAP_REALLOC_BEGIN_) {
        to = unheap_put_address_(to, (uintptr_t)pointer, &unheap_.address);
    } else if (pointer) {
        to = unheap_put_name_(to, pointer, size);
    }
    unheap_.next = to;
    if (kind == UNHEAP_FRAME_ || kind == UNHEAP_END_) unheap_flush_();
    if (kind == UNHEAP_END_) UNHEAP_STORE_(&unheap_.is_running, 0);
    UNHEAP_RELEASE_(&unheap_.owner);
}

/* ---- The start and the end ---- */

static UNHEAP_NOINLINE_ void unheap_report_to_capture_(unsigned kind, const void *pointer, size_t size, size_t align) {
    unheap_put_call_(kind, pointer, size, align, UNHEAP_CALLER_);
}

static void unheap_stop_(void) { UNHEAP_CAPTURE_STOP(); }

static void unheap_stop_in_child_(void) { unheap_.is_running = 0; }

#if !defined(_MSC_VER)
__attribute__((constructor(101)))
#endif
static void unheap_start_(void) {
    char program[UNHEAP_PATH_BYTES_];
    if (unheap_.has_started) return;
    unheap_.has_started = 1;
    if (!unheap_prepare_(unheap_stop_in_child_)) return;
    if (!UNHEAP_OPEN_()) {
        UNHEAP_COMPLAIN_("there is no capture, as its file is in use, is a pipe or cannot be made; set UNHEAP_CAPTURE_FILE");
        return;
    }
    unheap_program_(program);
    unheap_.chunk[8] = UNHEAP_START_;
    unheap_.chunk[9] = UNHEAP_CAPTURE_STACKS > 0 ? 2 : 0;
    unheap_.next = unheap_put_bytes_(unheap_.chunk + 10, UNHEAP_CAPTURE_PLATFORM, strlen(UNHEAP_CAPTURE_PLATFORM));
    unheap_.next = unheap_put_bytes_(unheap_.next, program, strlen(program));
    unheap_.start_ms = (uint64_t)(UNHEAP_CAPTURE_MILLISECONDS());
    unheap_.sum = 1;
    unheap_.is_running = unheap_thread_() == 1 && atexit(unheap_stop_) == 0;
#ifdef UNHEAP_HAS_FILE_
    /* A callback is left alone until its game has had time to start. */
    unheap_flush_();
#endif
    unheap_capture = unheap_report_to_capture_;
}

#ifdef _MSC_VER
/* The C runtime calls this section's entries before the program's own constructors. */
#pragma section(".CRT$XCT", read)
#ifdef __cplusplus
extern "C" {
#endif
__declspec(allocate(".CRT$XCT")) void (*unheap_before_main_)(void) = unheap_start_;
#ifdef __cplusplus
}
#endif
#ifdef _M_IX86
#pragma comment(linker, "/include:_unheap_before_main_")
#else
#pragma comment(linker, "/include:unheap_before_main_")
#endif
#endif

#ifdef UNHEAP_CAPTURE_NEW

/* ---- Every form of new and delete, over malloc ---- */

#ifndef __cplusplus
#error "UNHEAP_CAPTURE_NEW needs a C++ file; in C, define UNHEAP_CAPTURE"
#endif
#include <new>
#ifdef _WIN32
#include <malloc.h>
#endif

/* An alignment of 0 is the natural one. A library's constructors may come here before ours has run. */
static void *unheap_try_new_(size_t size, size_t align, void *caller) {
    const size_t bytes = size == 0 ? 1 : size;
    void *block = nullptr;
    if (!unheap_.has_started) unheap_start_();
    for (;;) {
#ifdef _WIN32
        block = align == 0 ? malloc(bytes) : _aligned_malloc(bytes, align);
#else
        if (align == 0) block = malloc(bytes);
        else if (posix_memalign(&block, align < sizeof block ? sizeof block : align, bytes) != 0) block = nullptr;
#endif
        const std::new_handler handler = block ? nullptr : std::get_new_handler();
        if (!handler) break;
        handler();
    }
    if (block && unheap_capture) unheap_put_call_(UNHEAP_HOOKED_ | UNHEAP_ALLOC_, block, size, align, caller);
    return block;
}

static void unheap_delete_(void *block, size_t align) noexcept {
    if (block && unheap_capture) unheap_put_call_(UNHEAP_HOOKED_ | UNHEAP_FREE_, block, 0, 0, nullptr);
#ifdef _WIN32
    if (align != 0) return _aligned_free(block);
#endif
    (void)align;
    free(block);
}

#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
static void *unheap_or_fail_(void *block) { return block ? block : throw std::bad_alloc(); }

static void *unheap_new_or_null_(size_t size, size_t align, void *caller) noexcept try {
    return unheap_try_new_(size, align, caller);
} catch (...) {
    return nullptr;
}
#else
static void *unheap_or_fail_(void *block) { return block ? block : (abort(), block); }
#define unheap_new_or_null_ unheap_try_new_
#endif

/* NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name) */
#define UNHEAP_FORMS_(NEW, DELETE, PARAMETER, ALIGN)                                                          \
    UNHEAP_NOINLINE_ void *NEW(size_t size PARAMETER()) {                                                     \
        return unheap_or_fail_(unheap_try_new_(size, ALIGN, UNHEAP_CALLER_));                                 \
    }                                                                                                         \
    UNHEAP_NOINLINE_ void *NEW(size_t size PARAMETER(), const std::nothrow_t &) noexcept {                    \
        return unheap_new_or_null_(size, ALIGN, UNHEAP_CALLER_);                                              \
    }                                                                                                         \
    UNHEAP_NOINLINE_ void DELETE(void *block PARAMETER()) noexcept { unheap_delete_(block, ALIGN); }          \
    UNHEAP_NOINLINE_ void DELETE(void *block, size_t PARAMETER()) noexcept { unheap_delete_(block, ALIGN); }  \
    UNHEAP_NOINLINE_ void DELETE(void *block PARAMETER(), const std::nothrow_t &) noexcept { unheap_delete_(block, ALIGN); }
#define UNHEAP_NOT_ALIGNED_()
#define UNHEAP_ALIGNED_() , std::align_val_t align
UNHEAP_FORMS_(operator new, operator delete, UNHEAP_NOT_ALIGNED_, 0)
UNHEAP_FORMS_(operator new[], operator delete[], UNHEAP_NOT_ALIGNED_, 0)
#ifdef __cpp_aligned_new
UNHEAP_FORMS_(operator new, operator delete, UNHEAP_ALIGNED_, static_cast<size_t>(align))
UNHEAP_FORMS_(operator new[], operator delete[], UNHEAP_ALIGNED_, static_cast<size_t>(align))
#endif
/* NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name) */

#endif
#endif
