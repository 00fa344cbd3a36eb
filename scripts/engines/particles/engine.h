/* A small engine. It owns its particles, its threads and its memory, and lets a script move the particles. */
#ifndef ENGINE_H
#define ENGINE_H

#include <sys/stat.h>
#include <tide_lua.h>

enum { PARTICLES = 100000 };

typedef struct particle {
    float position[3], velocity[3];
    float age;
    uint32_t colour;
} particle;

typedef struct engine {
    particle particles[PARTICLES];
    struct jobs *jobs;
    int64_t tide_calls, lua_calls; /* to the allocator */
    bool is_quitting;

    struct lua_State *L; /* its stack holds the table of fields, and then the script's step */
    const char *path;
    char fault[512];    /* of the script, until it is mended */
    struct stat loaded; /* the script's file, as it was when it was last read */
} engine;

/* ---- jobs.c ---- */

/* The count includes the caller. NULL if they cannot be started. */
struct jobs *start_jobs(int threads);
void run_jobs(struct jobs *jobs, tide_task *task, void *data, int count);
void stop_jobs(struct jobs *jobs);

/* ---- script.c. A function that fails says why on standard error. ---- */

bool open_script(engine *e, int threads);
/* Does nothing unless the file has changed. After a failure the last good script goes on. */
bool reload_script(engine *e);
bool step_script(engine *e, double dt);

/* ---- report.c ---- */

/* Draws the particles from the side, in the terminal. */
void draw(const engine *e);
/* Sorts the frames' times. */
void print_figures(const engine *e, double *seconds, long frames);

#endif
