#include "engine.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef _WIN32
#include <windows.h>
/* It must come second. */
#include <tlhelp32.h>
#endif

#include "core/thread.h"

enum { WIDEST_ALIGNMENT = 64, THREADS = 3 };

/* ---- Memory ---- */

typedef struct receipt {
    void *whole;
    size_t size;
} receipt;

static bool refuses(engine *e)
{
    if (e->until_refusal == 0 || (e->until_refusal > 1 && --e->until_refusal > 0))
        return false;
    e->until_refusal = --e->refusals > 0;
    e->has_refused = true;
    if (e->interrupts)
        tide_interrupt(e->interrupts);
    return !e->interrupts;
}

/* A block is dirty, and no more aligned than was asked. */
static void *allocate(void *user, size_t size, size_t alignment)
{
    engine *e = user;
    e->calls++;
    e->faults += size == 0 || alignment > WIDEST_ALIGNMENT || (alignment & (alignment - 1)) || size % alignment;
    char *whole = refuses(e) ? NULL : malloc(sizeof(receipt) + 2 * alignment + size);
    if (!whole)
        return NULL;
    char *block = whole + sizeof(receipt);
    block += (alignment - (uintptr_t)block) % (2 * alignment);
    memcpy(block - sizeof(receipt), &(receipt){whole, size}, sizeof(receipt));
    e->bytes += (int64_t)size;
    e->peak = e->bytes > e->peak ? e->bytes : e->peak;
    return memset(block, 0xa5, size);
}

static void deallocate(void *user, void *block, size_t size)
{
    engine *e = user;
    receipt given;
    memcpy(&given, (char *)block - sizeof given, sizeof given);
    e->calls++;
    e->faults += given.size != size;
    e->bytes -= (int64_t)given.size;
    free(given.whole);
}

void *engine_allocate_for_lua(void *user, void *block, size_t old_size, size_t size)
{
    engine *e = user;
    old_size = block ? old_size : 0;
    void *moved = NULL;
    if (size == 0)
        free(block);
    else if ((size > old_size && !e->spares_lua && refuses(e)) || !(moved = realloc(block, size)))
        return NULL;
    e->lua_bytes += (int64_t)size - (int64_t)old_size;
    return moved;
}

/* ---- Jobs ---- */

typedef struct part {
    tide_task *task;
    void *data;
    int index;
    td_thread thread;
} part;

static void run_part(void *argument)
{
    const part *p = argument;
    p->task(p->data, p->index);
}

static void parallel_for(void *user, tide_task *task, void *data, int count)
{
    engine *e = user;
    part parts[THREADS];
    int started = 0;
    e->jobs++;
    e->faults += count < 2 || count > THREADS;
    for (; e->has_threads && started < count && started < THREADS; started++) {
        parts[started] = (part){.task = task, .data = data, .index = started};
        if (!td_start_thread(&parts[started].thread, run_part, &parts[started]))
            break;
    }
    for (int index = count - 1; index >= started; index--)
        task(data, index);
    while (started > 0)
        td_join_thread(&parts[--started].thread);
}

tide_context_options engine_options(engine *e)
{
    tide_context_options options = TIDE_CONTEXT_DEFAULTS;
    options.allocate = allocate;
    options.deallocate = deallocate;
    options.parallel_for = parallel_for;
    options.user = e;
    options.max_threads = THREADS;
    return options;
}

/* ---- The process's threads ---- */

#ifdef _WIN32
static int count_all_threads(void)
{
    int count = 0;
    HANDLE all = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
    THREADENTRY32 thread = {.dwSize = sizeof thread};
    for (bool more = Thread32First(all, &thread); more; more = Thread32Next(all, &thread))
        count += thread.th32OwnerProcessID == GetCurrentProcessId();
    CloseHandle(all);
    return count;
}
#else
static int count_all_threads(void)
{
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (const struct dirent *entry; tasks && (entry = readdir(tasks));)
        count += entry->d_name[0] != '.';
    if (tasks)
        closedir(tasks);
    return count;
}
#endif

/* The main one, and any that an emulator or a sanitizer has. */
static int first_threads;

static void count_others(void *argument)
{
    (void)argument;
    first_threads = count_all_threads() - 1;
}

/* On a thread, since ThreadSanitizer starts its own along with the first. */
__attribute__((constructor)) static void count_first_threads(void)
{
    td_thread thread;
    if (td_start_thread(&thread, count_others, NULL))
        td_join_thread(&thread);
}

int count_threads(void)
{
    return count_all_threads() - first_threads;
}

bool threads_settle_at(int count)
{
    for (int tries = 0; tries < 5000 && count_threads() != count; tries++)
        usleep(1000);
    return count_threads() == count;
}
