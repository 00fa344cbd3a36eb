/* The engine's job system. Like most, its workers watch for a while before they sleep. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "engine.h"

static const double WATCH_SECONDS = 200e-6;

typedef struct jobs {
    tide_task *task;
    void *data;
    atomic_int unclaimed, unfinished;
    atomic_bool is_stopping;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
    int worker_count;
    pthread_t workers[];
} jobs;

static bool has_news(jobs *j)
{
    return j->unclaimed > 0 || j->is_stopping;
}

static void work(jobs *j)
{
    for (int left = j->unclaimed; left > 0;)
        if (atomic_compare_exchange_weak(&j->unclaimed, &left, left - 1)) {
            j->task(j->data, left - 1);
            j->unfinished--;
            left = j->unclaimed;
        }
}

static void *serve(void *argument)
{
    for (jobs *j = argument; !j->is_stopping; work(j)) {
        for (double end = tide_clock() + WATCH_SECONDS; !has_news(j) && tide_clock() < end;)
            continue;
        if (has_news(j))
            continue;
        pthread_mutex_lock(&j->mutex);
        while (!has_news(j))
            pthread_cond_wait(&j->wake, &j->mutex);
        pthread_mutex_unlock(&j->mutex);
    }
    return NULL;
}

static void wake_workers(jobs *j)
{
    pthread_mutex_lock(&j->mutex);
    pthread_cond_broadcast(&j->wake);
    pthread_mutex_unlock(&j->mutex);
}

void run_jobs(jobs *j, tide_task *task, void *data, int count)
{
    j->task = task;
    j->data = data;
    j->unfinished = count;
    j->unclaimed = count - 1;
    wake_workers(j);
    task(data, count - 1);
    j->unfinished--;
    work(j);
    while (j->unfinished > 0)
        sched_yield();
}

jobs *start_jobs(int threads)
{
    jobs *j = malloc(sizeof *j + (size_t)threads * sizeof(pthread_t));
    if (!j)
        return NULL;
    *j = (jobs){.mutex = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
    while (j->worker_count < threads - 1 && pthread_create(&j->workers[j->worker_count], NULL, serve, j) == 0)
        j->worker_count++;
    return j;
}

void stop_jobs(jobs *j)
{
    j->is_stopping = true;
    wake_workers(j);
    while (j->worker_count > 0)
        pthread_join(j->workers[--j->worker_count], NULL);
    free(j);
}
