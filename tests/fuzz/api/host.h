/* The host in which one seed of the API's fuzzer runs. */
#ifndef FUZZ_HOST_H
#define FUZZ_HOST_H

#include <stdbool.h>
#include <stdint.h>

/* In memory that outlives the seed's process. */
typedef struct tally {
    int64_t calls, successes;
    char last_call[2048];
} tally;

typedef struct plan {
    int64_t seed;
    const char *device;
    bool is_verbose;
} plan;

/* Runs seed.lua in a Lua state of its own, and closes that. False if it failed or leaked; a crash ends the process. */
bool run_seed(plan p, tally *t);

#endif
