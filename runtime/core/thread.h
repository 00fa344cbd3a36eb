/* Threads and locks, as the system has them. */
#ifndef TD_THREAD_H
#define TD_THREAD_H

#include <stdbool.h>
#include <stdint.h>

/* clang-format off */
#ifdef _WIN32
/* SRWLOCK, CONDITION_VARIABLE and HANDLE are each a pointer, which spares other files the macros of windows.h. */
typedef void *td_mutex, *td_condition, *td_thread_handle;
#define TD_MUTEX_START 0
#define TD_CONDITION_START 0
#else
#include <pthread.h>
typedef pthread_mutex_t td_mutex;
typedef pthread_cond_t td_condition;
typedef pthread_t td_thread_handle;
#define TD_MUTEX_START PTHREAD_MUTEX_INITIALIZER
#define TD_CONDITION_START PTHREAD_COND_INITIALIZER
#endif
/* clang-format on */

void td_lock(td_mutex *mutex);
void td_unlock(td_mutex *mutex);
/* Lets go of the mutex while it sleeps. It may wake for no reason. */
void td_await(td_condition *condition, td_mutex *mutex);
void td_wake_all(td_condition *condition);
/* Ends a condition and its mutex, which nobody may be using. */
void td_end_condition(td_condition *condition, td_mutex *mutex);

typedef struct td_thread {
    void (*run)(void *argument);
    void *argument;
    td_thread_handle handle;
} td_thread;

/* Starts a thread that takes none of the host's signals. `thread` may not move until it has been joined. */
bool td_start_thread(td_thread *thread, void (*run)(void *argument), void *argument);
void td_join_thread(td_thread *thread);
/* Offers the core to another thread. */
void td_yield_core(void);
/* The system's number for this process, which is another in the child of a fork. */
int64_t td_process(void);

#endif
