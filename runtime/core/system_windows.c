#include "core/system.h"

#ifdef _WIN32
#include <malloc.h>
#include <stdio.h>
#include <string.h>

#include "core/util.h"
#include "core/win32.h"

enum { LARGE_BLOCK = 2 << 20, MOST_PROCESSOR_FACTS = 512 };

void *td_system_allocate(size_t size)
{
    return size < LARGE_BLOCK ? _aligned_malloc(size, TD_CACHE_LINE)
                              : VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

/* Large pages need a privilege that programs do not have by default, so none are asked for. */
void td_system_will_fill(void *block, size_t size, size_t filled)
{
    (void)block, (void)size, (void)filled;
}

void td_system_free(void *block, size_t size)
{
    if (size < LARGE_BLOCK)
        _aligned_free(block);
    else
        VirtualFree(block, 0, MEM_RELEASE);
}

int64_t td_system_memory(void)
{
    MEMORYSTATUSEX machine = {.dwLength = sizeof machine};
    int64_t bytes = GlobalMemoryStatusEx(&machine) ? (int64_t)machine.ullTotalPhys : INT64_MAX;
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION job;
    if (!QueryInformationJobObject(NULL, JobObjectExtendedLimitInformation, &job, sizeof job, NULL))
        return bytes;
    if (job.BasicLimitInformation.LimitFlags & JOB_OBJECT_LIMIT_PROCESS_MEMORY)
        bytes = td_min(bytes, (int64_t)job.ProcessMemoryLimit);
    if (job.BasicLimitInformation.LimitFlags & JOB_OBJECT_LIMIT_JOB_MEMORY)
        bytes = td_min(bytes, (int64_t)job.JobMemoryLimit);
    return bytes;
}

int td_system_cores(void)
{
    DWORD_PTR allowed, all;
    /* The mask is empty for a process that spans several groups of processors. */
    bool masked = GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) && allowed;
    int64_t cores = masked ? __builtin_popcountll(allowed) : (int64_t)GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
    return (int)td_max(1, td_min(cores, TIDE_MAX_THREADS));
}

int64_t td_system_cache(void)
{
    SYSTEM_LOGICAL_PROCESSOR_INFORMATION facts[MOST_PROCESSOR_FACTS];
    DWORD bytes = sizeof facts;
    size_t count = GetLogicalProcessorInformation(facts, &bytes) ? bytes / sizeof *facts : 0;
    for (size_t i = 0; i < count; i++)
        if (facts[i].Relationship == RelationCache && facts[i].Cache.Level == 3 && facts[i].Cache.Size > 0)
            return facts[i].Cache.Size;
    return TD_USUAL_CACHE;
}

/* Here a handler has no flags to lose, and a thread cannot hold a signal back. */
void td_call_keeping_signals(void (*function)(void *argument), void *argument)
{
    function(argument);
}

void *td_open_library(const char *path)
{
    wchar_t wide[TD_LONGEST_PATH];
    if (!td_widen(path, wide))
        return NULL;
    for (wchar_t *slash = wide; (slash = wcschr(slash, L'/'));)
        *slash = L'\\';
    /* A library that is named in full finds those that it needs beside it, and a failure opens no dialog. */
    bool in_full = wide[0] == L'\\' || (wide[0] && wide[1] == L':');
    DWORD host_mode;
    SetThreadErrorMode(SEM_FAILCRITICALERRORS, &host_mode);
    HMODULE library = LoadLibraryExW(wide, NULL, in_full ? LOAD_WITH_ALTERED_SEARCH_PATH : 0);
    DWORD error = GetLastError();
    SetThreadErrorMode(host_mode, NULL);
    SetLastError(error);
    return library;
}

td_text td_library_error(void)
{
    td_text text;
    DWORD error = GetLastError();
    (void)snprintf(text.chars, sizeof text.chars, "%s; error %lu",
                   error == ERROR_MOD_NOT_FOUND    ? "it or a library that it needs is missing"
                   : error == ERROR_BAD_EXE_FORMAT ? "it is not a DLL for this processor"
                                                   : "Windows refused it",
                   error);
    return text;
}

void *td_find_symbol(void *library, const char *name)
{
    return (void *)GetProcAddress(library, name);
}

/* Here the handle is what keeps the library loaded. */
void td_close_library(void *library)
{
    (void)library;
}

bool td_library_folder(const void *address, char *folder, size_t size)
{
    HMODULE library;
    wchar_t wide[TD_LONGEST_PATH];
    DWORD how = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    DWORD length = GetModuleHandleExW(how, address, &library) ? GetModuleFileNameW(library, wide, TD_LONGEST_PATH) : 0;
    wchar_t *slash = length > 0 && length < TD_LONGEST_PATH ? wcsrchr(wide, L'\\') : NULL;
    if (!slash)
        return false;
    *slash = L'\0';
    return WideCharToMultiByte(CP_UTF8, 0, wide, -1, folder, (int)size, NULL, NULL) > 0;
}

int td_terminal_columns(int descriptor)
{
    CONSOLE_SCREEN_BUFFER_INFO console;
    if (descriptor < 0 || !GetConsoleScreenBufferInfo(td_handle_of(descriptor), &console))
        return -1;
    return console.srWindow.Right - console.srWindow.Left + 1;
}

td_text td_errno_text(int number)
{
    td_text text;
    if (strerror_s(text.chars, sizeof text.chars, number) != 0)
        (void)snprintf(text.chars, sizeof text.chars, "error %d in the system", number);
    return text;
}

double tide_clock(void)
{
    LARGE_INTEGER ticks, per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return (double)ticks.QuadPart / (double)per_second.QuadPart;
}
#endif
