/* Plays a script at 60 frames a second, and reads it again when it changes. With FRAMES, it times that many instead. */
#include <lua.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine.h"

static const char USAGE[] = "usage: particles SCRIPT [FRAMES [THREADS]]\n";
static const double DT = 1.0 / 60;

/* A tilted ring that turns. */
static void scatter(particle *particles)
{
    for (int i = 0; i < PARTICLES; i++) {
        double angle = i * 2.399963, radius = 2 + 6.0 * i / PARTICLES, x = cos(angle), z = sin(angle);
        particles[i] = (particle){{(float)(radius * x), (float)(7 + radius * x / 2), (float)(radius * z)},
                                  {(float)(-6 * z), 0, (float)(6 * x)},
                                  .colour = (uint32_t)i};
    }
}

static bool play(engine *e)
{
    while (!e->is_quitting) {
        double end = tide_clock() + DT;
        reload_script(e);
        step_script(e, DT);
        if (isatty(STDOUT_FILENO))
            draw(e);
        usleep((useconds_t)(1e6 * fmax(end - tide_clock(), 0)));
    }
    return true;
}

static bool measure(engine *e, long frames)
{
    double *seconds = calloc((size_t)frames, sizeof *seconds);
    bool is_good = seconds;
    e->tide_calls = e->lua_calls = 0;
    for (long frame = 0; is_good && frame < frames; frame++) {
        double start = tide_clock();
        is_good = step_script(e, DT);
        seconds[frame] = tide_clock() - start;
    }
    if (is_good)
        print_figures(e, seconds, frames);
    free(seconds);
    return is_good;
}

int main(int count, char **words)
{
    static engine e;
    long frames = count > 2 ? strtol(words[2], NULL, 10) : 1;
    long threads = count > 3 ? strtol(words[3], NULL, 10) : sysconf(_SC_NPROCESSORS_ONLN);
    if (count < 2 || count > 4 || frames < 1 || threads < 1 || threads > TIDE_MAX_THREADS) {
        (void)fputs(USAGE, stderr);
        return 2;
    }
    e.path = words[1];
    scatter(e.particles);
    if (!(e.jobs = start_jobs((int)threads)))
        return 1;
    bool is_good = open_script(&e, (int)threads) && reload_script(&e) && (count > 2 ? measure(&e, frames) : play(&e));
    if (e.L)
        lua_close(e.L);
    stop_jobs(e.jobs);
    return !is_good;
}
