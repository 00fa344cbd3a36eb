/*
 * The processes that mpirun has started together. MPI belongs to the process, so all of its Lua states share this.
 * Open MPI is opened only in such a process, and only moves bytes. Ranks count from 0 here, as MPI's do.
 */
#ifndef TL_WORLD_H
#define TL_WORLD_H

#include "tide.h"

typedef struct tl_world {
    int rank, size;
    int local_rank; /* among the ranks on this machine */
    int sharers;    /* the ranks that may run on the same cores, this one included */
} tl_world;

/* Meets the other ranks, if it has not yet. Ranks of one machine that give the same `cores` share them. */
tide_status tl_join_world(tide_context *ctx, const char *cores, tl_world *place);

typedef struct tl_verdict {
    bool is_unanimous;
    int finished;    /* a rank whose script has ended, or -1 */
    int64_t longest; /* of the proposals */
} tl_verdict;

/*
 * Every collective starts by comparing what the ranks propose to do, which is the same call to MPI whatever they
 * propose. Until tl_end_collective() no other can start, since the ranks would be out of step.
 */
tide_status tl_start_collective(tide_context *ctx, const char *proposal, size_t length, tl_verdict *verdict);
void tl_end_collective(void);

tide_status tl_broadcast_bytes(tide_context *ctx, void *bytes, size_t length, int source);
/* These two take one row of bytes for each rank. The first gives each rank's own row to all. */
tide_status tl_gather_rows(tide_context *ctx, void *rows, size_t length);
/* Each rank is dealt the row with its number from every rank. */
tide_status tl_deal_rows(tide_context *ctx, const void *rows, void *dealt, size_t length);
/* The number of ranks, or 1 before they have met. */
int tl_world_size(void);

#endif
