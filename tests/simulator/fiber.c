#include "fiber.h"

#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "context.h"
#include "sanitizer.h"

enum { STACK_SIZE = 512 << 10, GUARD_SIZE = 64 << 10, SIGNAL_STACK_SIZE = 128 << 10 };

/* Saves the callee-saved registers on this stack and its pointer in `from`, and restores those at `to`. swapcontext
 * would add a system call to each switch. */
void sim_switch_stacks(void **from, void *to);

/* clang-format off */
#if defined(__x86_64__)
enum { FRAME_WORDS = 8, RETURN_WORD = 6 };
__asm__(".pushsection .text\n.globl sim_switch_stacks\n.hidden sim_switch_stacks\n.type sim_switch_stacks, @function\n"
        "sim_switch_stacks:\n"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "ret\n.popsection");
#elif defined(__aarch64__)
enum { FRAME_WORDS = 20, RETURN_WORD = 11 };
__asm__(".pushsection .text\n.globl sim_switch_stacks\n.hidden sim_switch_stacks\n.type sim_switch_stacks, %function\n"
        ".balign 4\nsim_switch_stacks:\n"
        "stp x19, x20, [sp, -160]!; stp x21, x22, [sp, 16]; stp x23, x24, [sp, 32]; stp x25, x26, [sp, 48]\n"
        "stp x27, x28, [sp, 64]; stp x29, x30, [sp, 80]\n"
        "stp d8, d9, [sp, 96]; stp d10, d11, [sp, 112]; stp d12, d13, [sp, 128]; stp d14, d15, [sp, 144]\n"
        "mov x2, sp; str x2, [x0]; mov sp, x1\n"
        "ldp d8, d9, [sp, 96]; ldp d10, d11, [sp, 112]; ldp d12, d13, [sp, 128]; ldp d14, d15, [sp, 144]\n"
        "ldp x27, x28, [sp, 64]; ldp x29, x30, [sp, 80]\n"
        "ldp x21, x22, [sp, 16]; ldp x23, x24, [sp, 32]; ldp x25, x26, [sp, 48]; ldp x19, x20, [sp], 160\n"
        "ret\n.popsection");
#else
#error "the simulator's fibers need x86-64 or aarch64"
#endif
/* clang-format on */

typedef struct {
    char *stack;
    void *saved;
    void (*body)(void);
} fiber;

static const int SIGNALS[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};

static fiber fibers[MAX_THREADS], *running;
static unsigned fiber_count;
static volatile sig_atomic_t caught_signal;
static _Thread_local volatile bool launching;

static struct {
    void *saved, *fake_stack;
    const void *stack;
    size_t stack_size;
    struct sigaction actions[SIM_COUNT(SIGNALS)];
    stack_t signal_stack;
} host;

void sim_fiber_yield(void)
{
    /* Nothing that runs on a fiber is built to use ASan's fake stacks, so there is none to keep. */
    SIM_START_SWITCH(NULL, host.stack, host.stack_size);
    sim_switch_stacks(&running->saved, host.saved);
    SIM_FINISH_SWITCH(NULL, &host.stack, &host.stack_size);
}

static void start(void)
{
    SIM_FINISH_SWITCH(NULL, &host.stack, &host.stack_size);
    running->body();
    sim_fiber_yield();
}

void sim_fiber_prepare(unsigned index, void (*body)(void))
{
    /* Staggered, or the tops of all stacks would compete for the same cache sets. */
    uintptr_t *frame = (uintptr_t *)(fibers[index].stack + STACK_SIZE - (size_t)index % 64 * 320) - FRAME_WORDS;
    for (int i = 0; i < FRAME_WORDS; i++)
        frame[i] = i == RETURN_WORD ? (uintptr_t)start : 0;
    fibers[index].saved = frame;
    fibers[index].body = body;
}

int sim_fiber_resume(unsigned index)
{
    running = &fibers[index];
    SIM_START_SWITCH(&host.fake_stack, running->stack, STACK_SIZE);
    sim_switch_stacks(&host.saved, running->saved);
    SIM_FINISH_SWITCH(host.fake_stack, NULL, NULL);
    running = NULL;
    return caught_signal;
}

static void on_fault(int signal, siginfo_t *information, void *context)
{
    (void)information;
    if (!launching || !running) {
        /* Not a kernel's doing: the instruction runs again and meets the host's own handler. */
        for (size_t i = 0; i < SIM_COUNT(SIGNALS); i++)
            if (SIGNALS[i] == signal)
                sigaction(signal, &host.actions[i], NULL);
        return;
    }
    /* Return into a yield at the top of the fiber's stack, which leaves the signal mask and the sanitizers in order. */
    caught_signal = signal;
    mcontext_t *registers = &((ucontext_t *)context)->uc_mcontext;
#if defined(__x86_64__)
    registers->gregs[REG_RSP] = (greg_t)(running->stack + STACK_SIZE - sizeof(void *));
    registers->gregs[REG_RIP] = (greg_t)sim_fiber_yield;
#else
    registers->sp = (uintptr_t)(running->stack + STACK_SIZE);
    registers->pc = (uintptr_t)sim_fiber_yield;
#endif
}

bool sim_fibers_begin(unsigned count)
{
    for (; fiber_count < count; fiber_count++) {
        char *region =
            mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (region == MAP_FAILED)
            return false;
        if (mprotect(region + GUARD_SIZE, STACK_SIZE, PROT_READ | PROT_WRITE) != 0) {
            munmap(region, GUARD_SIZE + STACK_SIZE);
            return false;
        }
        fibers[fiber_count].stack = region + GUARD_SIZE;
    }
    static char signal_stack[SIGNAL_STACK_SIZE];
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, &host.signal_stack);
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < SIM_COUNT(SIGNALS); i++)
        sigaction(SIGNALS[i], &action, &host.actions[i]);
    caught_signal = 0;
    launching = true;
    return true;
}

void sim_fibers_end(bool abandoned)
{
    launching = false;
    for (size_t i = 0; i < SIM_COUNT(SIGNALS); i++)
        sigaction(SIGNALS[i], &host.actions[i], NULL);
    sigaltstack(&host.signal_stack, NULL);
    for (unsigned i = 0; abandoned && i < fiber_count; i++)
        SIM_UNPOISON(fibers[i].stack, STACK_SIZE);
}
