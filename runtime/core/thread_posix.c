#include "core/thread.h"

#ifndef _WIN32
#include <sched.h>
#include <signal.h>
#include <unistd.h>

void td_lock(td_mutex *mutex)
{
    pthread_mutex_lock(mutex);
}

void td_unlock(td_mutex *mutex)
{
    pthread_mutex_unlock(mutex);
}

void td_await(td_condition *condition, td_mutex *mutex)
{
    pthread_cond_wait(condition, mutex); /* NOLINT(bugprone-spuriously-wake-up-functions): the caller loops */
}

void td_wake_all(td_condition *condition)
{
    pthread_cond_broadcast(condition);
}

void td_end_condition(td_condition *condition, td_mutex *mutex)
{
    pthread_cond_destroy(condition);
    pthread_mutex_destroy(mutex);
}

static void *enter(void *argument)
{
    const td_thread *thread = argument;
    thread->run(thread->argument);
    return NULL;
}

bool td_start_thread(td_thread *thread, void (*run)(void *argument), void *argument)
{
    *thread = (td_thread){.run = run, .argument = argument};
    /* The new thread inherits this mask. */
    sigset_t all, host;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &host);
    bool started = pthread_create(&thread->handle, NULL, enter, thread) == 0;
    pthread_sigmask(SIG_SETMASK, &host, NULL);
    return started;
}

void td_join_thread(td_thread *thread)
{
    pthread_join(thread->handle, NULL);
}

void td_yield_core(void)
{
    sched_yield();
}

int64_t td_process(void)
{
    return getpid();
}
#endif
