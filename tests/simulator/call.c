#include "call.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "context.h"

enum { ANY_ENTRY = -1, UNKNOWN_ENTRY = -2, MESSAGE_SIZE = 512, STRICT_EXIT_STATUS = 70 };

static const struct {
    const char *name;
    int traits, default_code;
} entries[ENTRY_COUNT] = {
#define ENTRY(result, name, traits, code, parameters) {#name, (traits), (code)},
#include "entries.def"
    {"nvrtcGetErrorString", SPARED, 0},
};

tide_simulator_counters sim_counters;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int64_t calls[ENTRY_COUNT];
static char last_violation[MESSAGE_SIZE];
static pid_t strict_process; /* A forked child does not answer for what its parent holds. */

static struct {
    sim_entry entry;
    int error;
} current;

static struct {
    int entry, code, kernel_fault;
    int64_t countdown;
    bool fired, stub;
} armed;

static int injected_error(sim_entry entry)
{
    bool counts = armed.entry == ANY_ENTRY ? !(entries[entry].traits & SPARED) : armed.entry == (int)entry;
    if (counts && armed.countdown > 0 && --armed.countdown == 0) {
        armed.fired = true;
        armed.stub = entry == ENTRY_cuInit && armed.code == CUDA_ERROR_STUB_LIBRARY;
        return armed.code ? armed.code : entries[entry].default_code;
    }
    /* The stub answers every driver call so, even cuGetErrorName. */
    return armed.stub && entry < ENTRY_nvrtcVersion ? CUDA_ERROR_STUB_LIBRARY : 0;
}

bool sim_enter(sim_entry entry)
{
    pthread_mutex_lock(&lock);
    calls[entry]++;
    sim_counters.calls++;
    current.entry = entry;
    current.error = injected_error(entry);
    int traits = entries[entry].traits;
    bool releases = (traits & RELEASES) == RELEASES;
    if (current.error && !releases)
        return false;
    int unmet = traits & NEEDS_INIT ? sim_check_initialized() : 0;
    if (!unmet && (traits & NEEDS_CONTEXT) == NEEDS_CONTEXT) {
        unmet = sim_check_context();
        if (!unmet && !current.error)
            current.error = sim_current_device()->sticky_error;
    }
    if (unmet)
        current.error = unmet;
    return !unmet && (!current.error || releases);
}

int sim_leave(int result)
{
    if (current.error)
        result = current.error;
    pthread_mutex_unlock(&lock);
    return result;
}

int sim_violation(int code, const char *format, ...)
{
    int length = snprintf(last_violation, sizeof last_violation, "%s: ", entries[current.entry].name);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(last_violation + length, sizeof last_violation - (size_t)length, format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "CUDA simulator: %s\n", last_violation);
    sim_counters.violations++;
    return code;
}

int sim_take_kernel_fault(void)
{
    int code = armed.kernel_fault;
    armed.kernel_fault = 0;
    return code;
}

static int find_entry(const char *name)
{
    if (!name || strcmp(name, "any") == 0)
        return ANY_ENTRY;
    size_t length = strlen(name);
    for (int entry = 0; entry < ENTRY_COUNT; entry++) {
        const char *known = entries[entry].name;
        if (strncmp(known, name, length) == 0 && (!known[length] || strcmp(known + length, "_v2") == 0))
            return entry;
    }
    return UNKNOWN_ENTRY;
}

bool tide_simulator_fail(const char *entry, int64_t nth, int code)
{
    int found = find_entry(entry);
    if (found == UNKNOWN_ENTRY || found == ENTRY_nvrtcGetErrorString || nth < 1)
        return false;
    pthread_mutex_lock(&lock);
    armed.entry = found;
    armed.code = code;
    armed.countdown = nth;
    armed.fired = armed.stub = false;
    pthread_mutex_unlock(&lock);
    return true;
}

bool tide_simulator_fired(void)
{
    pthread_mutex_lock(&lock);
    bool fired = armed.fired;
    pthread_mutex_unlock(&lock);
    return fired;
}

void tide_simulator_disarm(void)
{
    pthread_mutex_lock(&lock);
    armed.countdown = armed.kernel_fault = 0;
    armed.stub = false;
    pthread_mutex_unlock(&lock);
}

void tide_simulator_fault_next_kernel(int code)
{
    pthread_mutex_lock(&lock);
    armed.kernel_fault = code ? code : CUDA_ERROR_ILLEGAL_ADDRESS;
    pthread_mutex_unlock(&lock);
}

int64_t tide_simulator_calls(const char *entry)
{
    int found = find_entry(entry);
    pthread_mutex_lock(&lock);
    int64_t count = found < 0 ? -1 : calls[found];
    pthread_mutex_unlock(&lock);
    return count;
}

void tide_simulator_read_counters(tide_simulator_counters *counters)
{
    pthread_mutex_lock(&lock);
    *counters = sim_counters;
    pthread_mutex_unlock(&lock);
}

const char *tide_simulator_last_violation(void)
{
    static _Thread_local char copy[MESSAGE_SIZE];
    pthread_mutex_lock(&lock);
    memcpy(copy, last_violation, sizeof copy);
    pthread_mutex_unlock(&lock);
    return copy;
}

static _Noreturn void refuse_setting(const char *name)
{
    (void)fprintf(stderr, "CUDA simulator: cannot use %s=%s\n", name, getenv(name));
    _exit(STRICT_EXIT_STATUS);
}

static int64_t parse_setting(const char *name, const char *text, int64_t least, int64_t most)
{
    char *end;
    errno = 0;
    int64_t value = strtoll(text, &end, 10);
    if (errno || end == text || *end || value < least || value > most)
        refuse_setting(name);
    return value;
}

int64_t sim_setting(const char *name, int64_t fallback, int64_t least, int64_t most)
{
    const char *text = getenv(name);
    return text && *text ? parse_setting(name, text, least, most) : fallback;
}

__attribute__((constructor)) static void read_environment(void)
{
    if (sim_setting("TIDE_SIMULATOR_STRICT", 0, 0, 1))
        strict_process = getpid();
    const char *name = "TIDE_SIMULATOR_FAIL", *text = getenv(name);
    if (!text || !*text)
        return;
    char copy[128], *rest = copy;
    (void)snprintf(copy, sizeof copy, "%s", text);
    const char *entry = strsep(&rest, ":"), *nth = strsep(&rest, ":");
    int code = rest ? (int)parse_setting(name, rest, 1, INT32_MAX) : 0;
    if (!nth || !tide_simulator_fail(entry, parse_setting(name, nth, 1, INT64_MAX), code))
        refuse_setting(name);
}

static bool report(const char *what, int64_t count)
{
    if (count)
        (void)fprintf(stderr, "CUDA simulator: at exit, %s: %" PRId64 "\n", what, count);
    return count != 0;
}

/* The library is never unloaded, so this runs at exit, after the program's own atexit functions. */
__attribute__((destructor)) static void check_at_exit(void)
{
    if (strict_process != getpid())
        return;
    bool failed = report("rules broken", sim_counters.violations);
    failed |= report("live allocations", sim_counters.allocations);
    failed |= report("live bytes", sim_counters.bytes);
    failed |= report("live modules", sim_counters.modules);
    failed |= report("live programs", sim_counters.programs);
    failed |= report("live streams", sim_counters.streams);
    failed |= report("live pools", sim_counters.pools);
    failed |= report("live library handles", sim_counters.library_handles);
    failed |= report("context retains", sim_counters.context_retains);
    failed |= report("pushed contexts", sim_counters.context_depth);
    if (failed) {
        (void)fflush(NULL);
        _exit(STRICT_EXIT_STATUS);
    }
}
