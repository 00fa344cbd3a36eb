#include "world.h"

#include <limits.h>
#include <stdatomic.h>
#include <string.h>

#include "core/status.h"
#include "core/system.h"
#include "core/util.h"

struct ompi_communicator_t;
struct ompi_datatype_t;
struct ompi_errhandler_t;
struct ompi_info_t;
struct ompi_op_t;

enum {
#define FUNCTION(name, parameters)
#define HANDLE(name, symbol)
#define CONSTANT(name, value) name = (value),
#include "open_mpi.def"
};

#define IN_PLACE ((void *)MPI_IN_PLACE) /* NOLINT(performance-no-int-to-ptr) */

static struct open_mpi {
#define FUNCTION(name, parameters) int(*name) parameters;
#define HANDLE(name, symbol) void *name;
#define CONSTANT(name, value)
#include "open_mpi.def"
    /* From the C library beneath it. Unlike atexit(), it tells a process that has failed from one that has finished. */
    int (*on_exit)(void (*handler)(int status, void *argument), void *argument);
} mpi;

static const td_symbol SYMBOLS[] = {
    {"on_exit", offsetof(struct open_mpi, on_exit)},
#define FUNCTION(name, parameters) {#name, offsetof(struct open_mpi, name)},
#define HANDLE(name, symbol) {#symbol, offsetof(struct open_mpi, name)},
#define CONSTANT(name, value)
#include "open_mpi.def"
};

static atomic_bool is_busy, has_joined;
static struct ompi_communicator_t *everyone; /* a copy, so that a host's own messages never meet Tide's */
static tl_world world;

static tide_status checked(tide_context *ctx, int result)
{
    if (result == 0)
        return TIDE_OK;
    char text[MPI_MAX_ERROR_STRING] = "";
    int length;
    mpi.MPI_Error_string(result, text, &length);
    return td_fail(ctx, TIDE_UNAVAILABLE, "MPI failed: %s", text);
}

static tide_status claim(tide_context *ctx)
{
    if (atomic_exchange(&is_busy, true))
        return td_fail(ctx, TIDE_UNAVAILABLE, "an earlier collective failed halfway, or another thread is in one");
    return TIDE_OK;
}

/* MPI ends the process on a call after its end, and a host that started it may have asked for one thread only. */
static tide_status require_usable(tide_context *ctx)
{
    int has_ended = false, threading = 0, is_main = false;
    TD_TRY(checked(ctx, mpi.MPI_Finalized(&has_ended)));
    if (has_ended)
        return td_fail(ctx, TIDE_UNAVAILABLE, "the host has ended MPI");
    TD_TRY(checked(ctx, mpi.MPI_Query_thread(&threading)));
    TD_TRY(checked(ctx, mpi.MPI_Is_thread_main(&is_main)));
    if (threading < MPI_THREAD_SERIALIZED && !is_main)
        return td_fail(ctx, TIDE_UNAVAILABLE,
                       "MPI serves only the thread that started it, without MPI_THREAD_SERIALIZED");
    return TIDE_OK;
}

void tl_end_collective(void)
{
    is_busy = false;
}

/* ---- Agreeing ---- */

/* Each entry becomes the greatest of all ranks'. The complement of the hash so gives the least hash. */
enum { HASH, COMPLEMENT, LENGTH, FINISHED, WORKING, BALLOT };

static int vote(int64_t ballot[BALLOT])
{
    return mpi.MPI_Allreduce(IN_PLACE, ballot, BALLOT, mpi.MPI_INT64_T, mpi.MPI_MAX, everyone);
}

static tide_status require_world(tide_context *ctx)
{
    return has_joined ? require_usable(ctx) : td_fail(ctx, TIDE_UNAVAILABLE, "this process has no other ranks");
}

tide_status tl_start_collective(tide_context *ctx, const char *proposal, size_t length, tl_verdict *verdict)
{
    TD_TRY(require_world(ctx));
    TD_TRY(claim(ctx));
    int64_t hash = (int64_t)td_hash(proposal, length);
    int64_t ballot[BALLOT] = {hash, ~hash, (int64_t)length, -1, true};
    TD_TRY(checked(ctx, vote(ballot)));
    *verdict = (tl_verdict){ballot[HASH] == ~ballot[COMPLEMENT], (int)ballot[FINISHED], ballot[LENGTH]};
    return TIDE_OK;
}

/*
 * A rank that has finished answers each further collective by saying so, until all have finished. One that has failed
 * just exits, at which mpirun ends the others.
 */
static void leave(int status, void *argument)
{
    (void)argument;
    int has_ended = false;
    if (status != 0 || mpi.MPI_Finalized(&has_ended) != 0 || has_ended || atomic_exchange(&is_busy, true))
        return;
    for (bool any_work = true; any_work;) {
        int64_t ballot[BALLOT] = {[FINISHED] = world.rank};
        if (vote(ballot) != 0)
            return;
        any_work = ballot[WORKING];
    }
    mpi.MPI_Finalize();
}

/* ---- Joining ---- */

/* A program that links with MPI holds the objects that it names, and the library's own are then never set up. */
static void prefer_programs_object(const char *symbol, void **handle)
{
    void *program = td_open_library(NULL), *object = td_find_symbol(program, symbol);
    td_close_library(program);
    *handle = object ? object : *handle;
}

static tide_status open_library(tide_context *ctx)
{
    const char *chosen = td_setting("TIDE_MPI"), *path = chosen ? chosen : "libmpi.so.40";
    void *library = td_open_library(path);
    if (!library)
        return td_fail(ctx, TIDE_UNAVAILABLE, "cannot open %s; install Open MPI, or set TIDE_MPI to its library", path);
    const char *missing = td_bind_library(library, SYMBOLS, TD_COUNT(SYMBOLS), &mpi);
    if (missing)
        return td_fail(ctx, TIDE_UNAVAILABLE, "%s is not Open MPI on glibc: it has no %s", path, missing);
#define FUNCTION(name, parameters)
#define HANDLE(name, symbol) prefer_programs_object(#symbol, &mpi.name);
#define CONSTANT(name, value)
#include "open_mpi.def"
    return TIDE_OK;
}

/* A host that has started MPI also ends it. */
static tide_status start_mpi(tide_context *ctx, bool is_started)
{
    int threading;
    if (!is_started)
        TD_TRY(checked(ctx, mpi.MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &threading)));
    TD_TRY(checked(ctx, mpi.MPI_Comm_dup(mpi.MPI_COMM_WORLD, &everyone)));
    if (!is_started && mpi.on_exit(leave, NULL) != 0)
        return td_fail(ctx, TIDE_UNAVAILABLE, "there is no room for a handler at exit");
    return checked(ctx, mpi.MPI_Comm_set_errhandler(everyone, mpi.MPI_ERRORS_RETURN));
}

static int find_place(const char *cores)
{
    struct ompi_communicator_t *machine = NULL, *sharers = NULL;
    int colour = (int)(td_hash(cores, strlen(cores)) % INT_MAX), result = mpi.MPI_Comm_rank(everyone, &world.rank);
    result = result ? result : mpi.MPI_Comm_size(everyone, &world.size);
    result = result ? result : mpi.MPI_Comm_split_type(everyone, MPI_COMM_TYPE_SHARED, 0, mpi.MPI_INFO_NULL, &machine);
    result = result ? result : mpi.MPI_Comm_rank(machine, &world.local_rank);
    result = result ? result : mpi.MPI_Comm_split(machine, colour, 0, &sharers);
    result = result ? result : mpi.MPI_Comm_size(sharers, &world.sharers);
    result = result ? result : mpi.MPI_Comm_free(&sharers);
    return result ? result : mpi.MPI_Comm_free(&machine);
}

static tide_status join(tide_context *ctx, const char *cores)
{
    TD_TRY(claim(ctx));
    int is_started = false;
    tide_status status = open_library(ctx);
    if (status == TIDE_OK)
        status = checked(ctx, mpi.MPI_Initialized(&is_started));
    if (status == TIDE_OK && is_started)
        status = require_usable(ctx);
    if (status == TIDE_OK) {
        /* A failure from here on leaves the world busy for good, as MPI cannot start twice. */
        TD_TRY(start_mpi(ctx, is_started));
        TD_TRY(checked(ctx, find_place(cores)));
        has_joined = true;
    }
    tl_end_collective();
    return status;
}

tide_status tl_join_world(tide_context *ctx, const char *cores, tl_world *place)
{
    *place = (tl_world){.size = 1, .sharers = 1};
    if (!td_setting("OMPI_COMM_WORLD_SIZE") && !td_setting("PMIX_RANK")) {
        const char *others = td_setting("PMI_SIZE"); /* as MPICH and Intel MPI set it */
        if (others && strcmp(others, "1") != 0)
            return td_fail(ctx, TIDE_UNAVAILABLE, "another MPI has started this process; use Open MPI's mpirun");
        return TIDE_OK;
    }
    if (!has_joined)
        TD_TRY(join(ctx, cores));
    *place = world;
    return TIDE_OK;
}

int tl_world_size(void)
{
    return has_joined ? world.size : 1;
}

/* ---- Moving bytes ---- */

static tide_status require_count(tide_context *ctx, size_t length)
{
    if (length > INT_MAX)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "MPI cannot count %zu bytes", length);
    return require_world(ctx);
}

tide_status tl_broadcast_bytes(tide_context *ctx, void *bytes, size_t length, int source)
{
    TD_TRY(require_count(ctx, length));
    return checked(ctx, mpi.MPI_Bcast(bytes, (int)length, mpi.MPI_BYTE, source, everyone));
}

tide_status tl_gather_rows(tide_context *ctx, void *rows, size_t length)
{
    TD_TRY(require_count(ctx, length));
    return checked(ctx, mpi.MPI_Allgather(IN_PLACE, 0, mpi.MPI_BYTE, rows, (int)length, mpi.MPI_BYTE, everyone));
}

tide_status tl_deal_rows(tide_context *ctx, const void *rows, void *dealt, size_t length)
{
    TD_TRY(require_count(ctx, length));
    return checked(ctx, mpi.MPI_Alltoall(rows, (int)length, mpi.MPI_BYTE, dealt, (int)length, mpi.MPI_BYTE, everyone));
}
