#include "core/thread.h"

#ifdef _WIN32
#include <process.h>
#include <windows.h>

void td_lock(td_mutex *mutex)
{
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

void td_unlock(td_mutex *mutex)
{
    ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

void td_await(td_condition *condition, td_mutex *mutex)
{
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, INFINITE, 0);
}

void td_wake_all(td_condition *condition)
{
    WakeAllConditionVariable((CONDITION_VARIABLE *)condition);
}

/* The system holds nothing for either. */
void td_end_condition(td_condition *condition, td_mutex *mutex)
{
    (void)condition, (void)mutex;
}

static unsigned __stdcall enter(void *argument)
{
    const td_thread *thread = argument;
    thread->run(thread->argument);
    return 0;
}

bool td_start_thread(td_thread *thread, void (*run)(void *argument), void *argument)
{
    *thread = (td_thread){.run = run, .argument = argument};
    thread->handle = (HANDLE)_beginthreadex(NULL, 0, enter, thread, 0, NULL);
    return thread->handle != NULL;
}

void td_join_thread(td_thread *thread)
{
    WaitForSingleObject(thread->handle, INFINITE);
    CloseHandle(thread->handle);
}

void td_yield_core(void)
{
    SwitchToThread();
}

int64_t td_process(void)
{
    return GetCurrentProcessId();
}
#endif
