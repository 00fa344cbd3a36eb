/*
 * The C library's contexts would not do: Android, iOS and Windows lack them, and they carry a signal mask from thread
 * to thread.
 */
#include "core/fiber.h"

#include "core/context.h"

#ifdef __has_feature
#define HAS_FEATURE(name) __has_feature(name)
#else
#define HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || HAS_FEATURE(address_sanitizer)
#include <sanitizer/asan_interface.h>
#define WITH_ASAN(...) __VA_ARGS__
#else
#define WITH_ASAN(...)
#endif

#if defined(__SANITIZE_THREAD__) || HAS_FEATURE(thread_sanitizer)
#include <sanitizer/tsan_interface.h>
#define WITH_TSAN(...) __VA_ARGS__
#else
#define WITH_TSAN(...)
#endif

/* Kernels need a fifth of it. The rest is for the host's allocator, scalar ops and signal handlers. */
enum { FIBER_BYTES = 256 << 10 };

/* Where a stack was left. */
typedef struct place {
    uintptr_t code, stack, frame;
    const void *bottom; /* of the whole stack, which sanitizers and Windows must be told */
    size_t size;
    void *sanitizer;
} place;

/* It lies above its stack. */
struct td_fiber {
    _Alignas(64) place own;
    place resumer;
    void (*function)(void *argument, int number); /* NULL unless it is busy */
    void *argument;
    int number;
};

/* GCC would otherwise let callers keep values in any register that the body does not name. */
#if __has_attribute(noipa)
#define OPAQUE __attribute__((noipa))
#else
#define OPAQUE __attribute__((noinline))
#endif

/* Leaves one place for another. `fiber` is the first argument of a function that starts there. */
/* clang-format off */
#if defined(__x86_64__) && defined(__LP64__) || defined(_WIN64) && defined(__x86_64__)
#define ENTRY __attribute__((sysv_abi))
enum { CAN_SWITCH = true, RETURN_BYTES = 8 };

static OPAQUE void jump(td_fiber *fiber, place *from, const place *to)
{
    __asm__ volatile("leaq 1f(%%rip), %%rax; movq %%rax, (%1); movq %%rsp, 8(%1); movq %%rbp, 16(%1)\n"
                     "movq 16(%2), %%rbp; movq 8(%2), %%rsp; jmpq *(%2)\n"
                     "1:"
                     : "+D"(fiber), "+S"(from), "+d"(to)
                     :
                     : "rax", "rbx", "rcx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0", "xmm1",
                       "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12",
                       "xmm13", "xmm14", "xmm15", "cc", "memory");
}
#elif defined(__aarch64__) && defined(__LP64__)
#define ENTRY
enum { CAN_SWITCH = true, RETURN_BYTES = 0 };

static OPAQUE void jump(td_fiber *fiber, place *from, const place *to)
{
    register td_fiber *x0 __asm__("x0") = fiber;
    register place *x1 __asm__("x1") = from;
    register const place *x2 __asm__("x2") = to;
    __asm__ volatile("adr x3, 1f\n mov x4, sp\n stp x3, x4, [x1]\n str x29, [x1, 16]\n"
                     "ldp x3, x4, [x2]\n ldr x29, [x2, 16]\n mov sp, x4\n mov x30, xzr\n ret x3\n"
                     "1:"
                     : "+r"(x0), "+r"(x1), "+r"(x2)
                     :
                     : "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15", "x16",
                       "x17", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x30", "v8", "v9",
                       "v10", "v11", "v12", "v13", "v14", "v15", "cc", "memory");
}
#else
#define ENTRY
enum { CAN_SWITCH = false, RETURN_BYTES = 0 };

static void jump(td_fiber *fiber, place *from, const place *to)
{
    (void)fiber, (void)from, (void)to;
}
#endif
/* clang-format on */

/* Windows probes a large frame against the ends of the stack, which each thread keeps in its information block. */
static void exchange_bounds(place *from, const place *to)
{
#if defined(_WIN64) && defined(__x86_64__)
    const char *top;
    __asm__ volatile("movq %%gs:8, %0; movq %%gs:16, %1" : "=r"(top), "=r"(from->bottom));
    from->size = (size_t)(top - (const char *)from->bottom);
    __asm__ volatile("movq %0, %%gs:8; movq %1, %%gs:16" : : "r"((const char *)to->bottom + to->size), "r"(to->bottom));
#else
    (void)from, (void)to;
#endif
}

/* It is always `to` that comes back. */
static void change_stacks(td_fiber *fiber, place *from, place *to)
{
    WITH_ASAN(__sanitizer_start_switch_fiber(&from->sanitizer, to->bottom, to->size));
    WITH_TSAN(from->sanitizer = __tsan_get_current_fiber(); __tsan_switch_to_fiber(to->sanitizer, 0));
    exchange_bounds(from, to);
    jump(fiber, from, to);
    WITH_ASAN(__sanitizer_finish_switch_fiber(from->sanitizer, &to->bottom, &to->size));
}

void td_yield_fiber(td_fiber *fiber)
{
    change_stacks(fiber, &fiber->own, &fiber->resumer);
}

static void run_function(td_fiber *fiber)
{
    if (fiber->function)
        fiber->function(fiber->argument, fiber->number);
    fiber->function = NULL;
}

static ENTRY void serve(td_fiber *fiber)
{
    WITH_ASAN(__sanitizer_finish_switch_fiber(NULL, &fiber->resumer.bottom, &fiber->resumer.size));
    for (;; td_yield_fiber(fiber))
        run_function(fiber);
}

void td_resume_fiber(td_fiber *fiber)
{
    if (CAN_SWITCH)
        change_stacks(fiber, &fiber->resumer, &fiber->own);
    else
        run_function(fiber);
}

tide_status td_new_fiber(tide_context *ctx, td_fiber **out)
{
    void *block;
    TD_TRY(td_allocate(ctx, FIBER_BYTES, 0, &block));
    td_fiber *fiber = *out = (td_fiber *)((char *)block + FIBER_BYTES) - 1;
    uintptr_t *top = (uintptr_t *)fiber - 2;
    top[-1] = 0; /* as a return address, it ends a debugger's walk up the stack */
    *fiber = (td_fiber){
        .own = {(uintptr_t)serve, (uintptr_t)top - RETURN_BYTES, 0, block, FIBER_BYTES - sizeof *fiber, NULL}};
    WITH_TSAN(fiber->own.sanitizer = __tsan_create_fiber(0));
    return TIDE_OK;
}

void td_free_fiber(tide_context *ctx, td_fiber *fiber)
{
    if (!fiber)
        return;
    WITH_TSAN(__tsan_destroy_fiber(fiber->own.sanitizer));
    td_deallocate(&ctx->allocator, (char *)(fiber + 1) - FIBER_BYTES, FIBER_BYTES, 0);
}

void td_start_fiber(td_fiber *fiber, void (*function)(void *argument, int number), void *argument, int number)
{
    fiber->function = function;
    fiber->argument = argument;
    fiber->number = number;
}

bool td_fiber_is_busy(const td_fiber *fiber)
{
    return fiber->function != NULL;
}

bool td_is_on_fiber(const td_fiber *fiber)
{
    return (uintptr_t)fiber - (uintptr_t)__builtin_frame_address(0) < FIBER_BYTES - sizeof *fiber;
}
