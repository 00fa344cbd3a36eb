#include "core/system.h"

#ifndef _WIN32
#include <dlfcn.h>
#include <locale.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "core/thread.h"
#include "core/util.h"

/* From MAPPED_BLOCK on, the C library might keep a freed block resident, where only smaller ones could use it. */
enum { MAPPED_BLOCK = 256 << 10, HUGE_PAGE = 2 << 20, PATH_SIZE = 1024 };

static char *map(size_t size)
{
    char *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return mapped == MAP_FAILED ? NULL : mapped;
}

void *td_system_allocate(size_t size)
{
    if (size < HUGE_PAGE)
        return size < MAPPED_BLOCK ? aligned_alloc(TD_CACHE_LINE, td_round_up(size, TD_CACHE_LINE)) : map(size);
    /* Huge pages need an aligned start, so map one more and give back both ends. */
    size = td_round_up(size, HUGE_PAGE);
    char *mapped = map(size + HUGE_PAGE);
    if (!mapped)
        return NULL;
    size_t lead = td_round_up((uintptr_t)mapped, HUGE_PAGE) - (uintptr_t)mapped;
    if (lead > 0)
        munmap(mapped, lead);
    munmap(mapped + lead + size, HUGE_PAGE - lead);
    return mapped + lead;
}

void td_system_will_fill(void *block, size_t size, size_t filled)
{
#ifdef MADV_HUGEPAGE
    /* One byte makes a whole huge page resident, so the last part gets one only if it nearly fills it. */
    size_t huge = size < HUGE_PAGE ? 0 : (filled + HUGE_PAGE / 8) / HUGE_PAGE * HUGE_PAGE;
    if (huge > 0)
        madvise(block, huge, MADV_HUGEPAGE);
    if (size >= MAPPED_BLOCK && size > huge) /* some systems give them unasked */
        madvise((char *)block + huge, size - huge, MADV_NOHUGEPAGE);
#else
    (void)block, (void)size, (void)filled;
#endif
}

void td_system_free(void *block, size_t size)
{
    if (size < MAPPED_BLOCK)
        free(block);
    else
        munmap(block, size < HUGE_PAGE ? size : td_round_up(size, HUGE_PAGE));
}

/* The `position`th number in a file, or 0 when the file is missing or says "max" or -1. */
static int64_t read_number(const char *folder, const char *name, int position)
{
    char path[2 * PATH_SIZE], line[128];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    char *cursor = fgets(line, sizeof line, file);
    (void)fclose(file);
    int64_t number = 0;
    for (int i = 0; cursor && i < position; i++)
        number = strtoll(cursor, &cursor, 10);
    return td_max(number, 0);
}

static void tighten(td_cgroup_limits *limits, int64_t memory, int64_t quota, int64_t period)
{
    if (memory > 0)
        limits->memory = td_min(limits->memory, memory);
    if (quota > 0 && period > 0)
        limits->cores = td_min(limits->cores, td_ceil_div(quota, period));
}

/* Reads the files of both cgroup versions in `folder` and in each parent whose path is `root_length` or longer. */
static void read_ancestors(td_cgroup_limits *limits, char *folder, size_t root_length)
{
    for (char *end = folder + strlen(folder); end && (size_t)(end - folder) >= root_length;
         end = strrchr(folder, '/')) {
        *end = '\0';
        tighten(limits, read_number(folder, "memory.max", 1), read_number(folder, "cpu.max", 1),
                read_number(folder, "cpu.max", 2));
        tighten(limits, read_number(folder, "memory.limit_in_bytes", 1), read_number(folder, "cpu.cfs_quota_us", 1),
                read_number(folder, "cpu.cfs_period_us", 1));
    }
}

td_cgroup_limits td_read_cgroup(const char *membership, const char *mount)
{
    td_cgroup_limits limits = {INT64_MAX, INT64_MAX};
    FILE *file = fopen(membership, "re");
    if (!file)
        return limits;
    char line[PATH_SIZE / 2], folder[PATH_SIZE];
    while (fgets(line, sizeof line, file)) { /* "id:controllers:path", with no controllers in version 2 */
        char *controllers = strchr(line, ':');
        char *path = controllers ? strchr(++controllers, ':') : NULL;
        if (!path)
            continue;
        *path++ = '\0';
        path[strcspn(path, "\n")] = '\0';
        if (*controllers && !strstr(controllers, "memory") && !strstr(controllers, "cpu"))
            continue;
        int length = snprintf(folder, sizeof folder, "%s/%s%s", mount, controllers, path);
        if (length < PATH_SIZE)
            read_ancestors(&limits, folder, (size_t)length - strlen(path));
    }
    (void)fclose(file);
    return limits;
}

static td_cgroup_limits own_cgroup(void)
{
    return td_read_cgroup("/proc/self/cgroup", "/sys/fs/cgroup");
}

int64_t td_system_memory(void)
{
    int64_t pages = sysconf(_SC_PHYS_PAGES);
    return td_min(pages > 0 ? pages * sysconf(_SC_PAGESIZE) : INT64_MAX, own_cgroup().memory);
}

int td_system_cores(void)
{
    int64_t cores = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        cores = CPU_COUNT(&allowed);
#endif
    return (int)td_max(1, td_min(td_min(cores, own_cgroup().cores), TIDE_MAX_THREADS));
}

int64_t td_system_cache(void)
{
    /* In KiB. sysconf() is no use here: on AMD it adds up caches that one core cannot reach. */
    int64_t size = read_number("/sys/devices/system/cpu/cpu0/cache", "index3/size", 1);
    return size > 0 ? size << 10 : TD_USUAL_CACHE;
}

void td_call_keeping_signals(void (*function)(void *argument), void *argument)
{
    static const int BORROWED[] = {SIGINT, SIGTERM, SIGXFSZ};
    static td_mutex lock = TD_MUTEX_START; /* or one caller could take the library's handlers for the host's */
    struct sigaction before[TD_COUNT(BORROWED)], after;
    sigset_t blocked, host;
    sigemptyset(&blocked);
    td_lock(&lock);
    for (int i = 0; i < TD_COUNT(BORROWED); i++) {
        sigaction(BORROWED[i], NULL, &before[i]);
        sigaddset(&blocked, BORROWED[i]);
    }
    pthread_sigmask(SIG_BLOCK, &blocked, &host);
    function(argument);
    for (int i = 0; i < TD_COUNT(BORROWED); i++)
        if (sigaction(BORROWED[i], NULL, &after) == 0 && after.sa_handler == before[i].sa_handler)
            sigaction(BORROWED[i], &before[i], NULL);
    td_unlock(&lock);
    pthread_sigmask(SIG_SETMASK, &host, NULL);
}

void *td_open_library(const char *path)
{
    return dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
}

td_text td_library_error(void)
{
    td_text text;
    (void)snprintf(text.chars, sizeof text.chars, "%s", dlerror());
    return text;
}

void *td_find_symbol(void *library, const char *name)
{
    return dlsym(library, name);
}

void td_close_library(void *library)
{
    dlclose(library);
}

bool td_library_folder(const void *address, char *folder, size_t size)
{
    Dl_info home;
    const char *slash = dladdr(address, &home) ? strrchr(home.dli_fname, '/') : NULL;
    return slash && (size_t)snprintf(folder, size, "%.*s", (int)(slash - home.dli_fname), home.dli_fname) < size;
}

int td_terminal_columns(int descriptor)
{
    struct winsize size;
    return ioctl(descriptor, TIOCGWINSZ, &size) == 0 ? size.ws_col : -1;
}

td_text td_errno_text(int number)
{
    td_text text;
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    (void)snprintf(text.chars, sizeof text.chars, "%s", plain ? strerror_l(number, plain) : "an error in the system");
    if (plain)
        freelocale(plain);
    return text;
}

double tide_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
#endif
