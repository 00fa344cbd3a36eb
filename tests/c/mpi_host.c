/* A host that links with Open MPI, and starts and ends it itself. It is a world of one rank, with no mpirun. */
#include <stdio.h>

#ifdef HAS_OPEN_MPI
#include <lauxlib.h>
#include <lualib.h>
#include <stdlib.h>

#include "check.h"
#include "core/thread.h"
#include "tide_lua.h"

/* Naming the world, as mpi.h does, makes the linker move it into this program. */
extern struct ompi_predefined_communicator_t ompi_mpi_comm_world;
int MPI_Init(int *count, char ***words);
int MPI_Barrier(void *communicator);
int MPI_Finalize(void);

/* Open MPI keeps memory until exit. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((visibility("default"))) int __lsan_is_turned_off(void);
int __lsan_is_turned_off(void) /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
{
    return 1;
}

/* Leaves the error, or "met". */
static void meet(void *L)
{
    (void)luaL_dostring(L, "require 'tide.private.native'.world.join 'all'\n"
                           "require 'tide.private.native'.world.start 'barrier'\n"
                           "require 'tide.private.native'.world.finish() return 'met'");
}

static bool says(lua_State *L, bool on_another_thread, const char *text)
{
    td_thread thread;
    if (!on_another_thread)
        meet(L);
    else if (td_start_thread(&thread, meet, L))
        td_join_thread(&thread);
    return lua_isstring(L, -1) && strstr(lua_tostring(L, -1), text);
}

static void scripts_use_the_hosts_mpi_only_where_and_while_it_may_be(tide_context *ctx)
{
    (void)ctx;
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    CHECK_OK(tide_lua_open(L, NULL));
    CHECK(setenv("OMPI_MCA_ess_singleton_isolated", "1", 1) == 0 && setenv("OMPI_MCA_pml", "ob1", 1) == 0 &&
          setenv("OMPI_MCA_btl", "self", 1) == 0 && setenv("OMPI_MCA_oob_tcp_if_include", "lo", 1) == 0);
    CHECK(MPI_Init(NULL, NULL) == 0 && setenv("OMPI_COMM_WORLD_SIZE", "1", 1) == 0);
    CHECK(says(L, true, "only the thread that started it"));
    CHECK(says(L, false, "met"));
    CHECK(says(L, true, "only the thread that started it"));
    CHECK(MPI_Barrier(&ompi_mpi_comm_world) == 0 && MPI_Finalize() == 0);
    CHECK(says(L, false, "the host has ended MPI"));
    lua_close(L);
}

int main(void)
{
    run_tests((const test[]){TEST(scripts_use_the_hosts_mpi_only_where_and_while_it_may_be), {0}});
    return report_tests();
}
#else
int main(void)
{
    printf("skipped: Open MPI is not installed\n0 passed, 0 failed, 1 skipped\n");
    return 0;
}
#endif
