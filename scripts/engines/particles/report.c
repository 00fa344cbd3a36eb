/* What the engine shows: a picture, or figures. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine.h"

enum { COLUMNS = 78, ROWS = 22 };
static const float WIDTH = 24, HEIGHT = 14;

void draw(const engine *e)
{
    static const char SHADES[] = " .:-=+*#%@";
    int counts[ROWS][COLUMNS] = {{0}};
    for (const particle *p = e->particles; p < e->particles + PARTICLES; p++) {
        float column = (p->position[0] / WIDTH + 0.5F) * COLUMNS, row = (1 - p->position[1] / HEIGHT) * ROWS;
        if (column >= 0 && column < COLUMNS && row >= 0 && row < ROWS)
            counts[(int)row][(int)column]++;
    }
    printf("\033[H\033[J");
    for (int row = 0; row < ROWS; row++) {
        for (int column = 0; column < COLUMNS; column++)
            putchar(SHADES[(int)fmin(log2(1 + counts[row][column]), sizeof SHADES - 2)]);
        putchar('\n');
    }
    printf("Edit %s, and save it. %s\n", e->path, e->fault);
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

void print_figures(const engine *e, double *seconds, long frames)
{
    double height = 0;
    for (int i = 0; i < PARTICLES; i++)
        height += e->particles[i].position[1];
    qsort(seconds, (size_t)frames, sizeof *seconds, compare);
    printf("median %.1f us, 99.9th percentile %.1f us, worst %.1f us, mean height %.4f\n", 1e6 * seconds[frames / 2],
           1e6 * seconds[frames - 1 - frames / 1000], 1e6 * seconds[frames - 1], height / PARTICLES);
    printf("allocator calls in %ld frames: %" PRId64 " by Tide, %" PRId64 " by Lua\n", frames, e->tide_calls,
           e->lua_calls);
}
