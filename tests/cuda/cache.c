/* When kernels are compiled, and what a damaged, unwritable or busy disk cache does to that. */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/dtype.h"
#include "simulated.h"

/* A cache file starts with four words: two of the key, the size and the checksum. */
enum { WORD = 8, HEADER = 4 * WORD, FAILED = -1 };

/* Adds a number to 1, 2, 3 and so on, or multiplies them by it. */
static bool maps_rightly(tide_context *ctx, const char *op, int64_t count, double number)
{
    tide_tensor *x = counting_on_gpu(ctx, (tide_list){1, {count}}), *y;
    bool adds = strcmp(op, "add") == 0;
    return x &&
           tide_map(ctx, tide_find_op(op), (tide_value[]){{.tensor = x}, {.number = td_real(number)}}, &y) == TIDE_OK &&
           holds_steps(ctx, y, adds ? 1 + number : number, adds ? 1 : number);
}

/* How many kernels a new context compiles to run one op, or FAILED if its result is wrong or it leaks. */
static int64_t compiles_for(const char *op)
{
    tide_context *ctx;
    int64_t before = counters().compiles;
    bool right = tide_open(&ctx) == TIDE_OK && maps_rightly(ctx, op, 100, 3);
    tide_close(ctx);
    return right && simulator_is_clean() ? counters().compiles - before : FAILED;
}

static bool is_compiled_once(const char *op)
{
    int64_t first = compiles_for(op);
    return first == 1 && compiles_for(op) == 0;
}

static bool is_compiled_every_time(const char *op)
{
    int64_t first = compiles_for(op);
    return first == 1 && compiles_for(op) == 1;
}

/* Counts what a folder holds, and gives the path of one such thing if asked. */
static int entries_in(path folder, path *one)
{
    DIR *listing = opendir(folder.chars);
    if (!listing)
        return 0;
    int count = 0;
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        count++;
        if (one)
            (void)snprintf(one->chars, sizeof one->chars, "%.700s/%s", folder.chars, entry->d_name);
    }
    closedir(listing);
    return count;
}

/* Starts a cache that holds the kernel of one op. Gives the size of its file, or 0. */
static off_t fill_cache(const char *name, const char *op, path *file)
{
    path folder = use_cache(name);
    struct stat facts;
    bool filled = compiles_for(op) == 1 && entries_in(folder, file) == 1 && stat(file->chars, &facts) == 0;
    return filled ? facts.st_size : 0;
}

static bool flip_a_bit(path file, off_t offset)
{
    int handle = open(file.chars, O_RDWR);
    if (handle < 0)
        return false;
    unsigned char byte = 0;
    bool found = pread(handle, &byte, 1, offset) == 1;
    byte ^= 1;
    bool written = found && pwrite(handle, &byte, 1, offset) == 1;
    return close(handle) == 0 && written;
}

static bool succeeds(pid_t child)
{
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static void one_kernel_serves_many_sizes_and_constants(tide_context *ctx)
{
    use_no_cache();
    tide_simulator_counters before = counters();
    for (int64_t count = 2; count < 20000; count = 3 * count + 1)
        CHECK(maps_rightly(ctx, "add", count, (double)count - 7));
    CHECK(counters().compiles == before.compiles + 1 && counters().modules == 1);
}

static void a_second_context_compiles_nothing(tide_context *unused)
{
    (void)unused;
    path folder = use_cache("folders/that/are/not/there/yet");
    CHECK(is_compiled_once("add") && is_compiled_once("mul"));
    CHECK(compiles_for("add") == 0 && entries_in(folder, NULL) == 2);
}

static void a_file_with_a_flipped_bit_in_any_region_is_compiled_again_and_repaired(tide_context *unused)
{
    (void)unused;
    path file;
    off_t size = fill_cache("flipped", "add", &file);
    CHECK(size > HEADER);
    int64_t loads = tide_simulator_calls("cuModuleLoadData"), rounds = 0;
    for (off_t offset = 0; offset < size; offset += offset < HEADER ? 1 : size / 8, rounds++)
        CHECK(flip_a_bit(file, offset) && is_compiled_once("add"));
    CHECK(flip_a_bit(file, size - 1) && is_compiled_once("add"));
    /* The simulator would notice a damaged image, but a real driver need not, so none may get that far. */
    CHECK(tide_simulator_calls("cuModuleLoadData") == loads + 2 * (rounds + 1));
}

static void a_file_that_is_empty_short_or_long_is_compiled_again_and_repaired(tide_context *unused)
{
    (void)unused;
    path file;
    off_t size = fill_cache("resized", "add", &file);
    CHECK(size > HEADER);
    const off_t sizes[] = {0, HEADER - 1, HEADER, size / 2, size - 1, size + 1};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        CHECK(truncate(file.chars, sizes[i]) == 0 && is_compiled_once("add"));
}

static void another_kernels_file_is_not_run(tide_context *unused)
{
    (void)unused;
    path other, file;
    CHECK(fill_cache("other", "mul", &other) && fill_cache("swapped", "add", &file));
    CHECK(rename(other.chars, file.chars) == 0 && is_compiled_once("add"));
}

static void a_whole_file_that_the_driver_refuses_is_compiled_again(tide_context *unused)
{
    (void)unused;
    path file;
    CHECK(fill_cache("refused", "add", &file));
    CHECK(tide_simulator_fail("cuModuleLoadData", 1, 0) && is_compiled_once("add"));
}

static void a_folder_or_a_pipe_in_a_files_place_costs_only_a_compile(tide_context *unused)
{
    (void)unused;
    path file;
    CHECK(fill_cache("blocked", "add", &file));
    CHECK(unlink(file.chars) == 0 && mkdir(file.chars, 0700) == 0 && is_compiled_every_time("add"));
    CHECK(entries_in(scratch_path("blocked"), NULL) == 1);
    CHECK(rmdir(file.chars) == 0 && mkfifo(file.chars, 0600) == 0 && is_compiled_once("add"));
}

static void a_cache_that_cannot_be_made_costs_only_a_compile(tide_context *unused)
{
    (void)unused;
    int file = creat(scratch_path("file").chars, 0600);
    CHECK(file >= 0 && close(file) == 0);
    use_cache("file/cache");
    CHECK(is_compiled_every_time("add"));
}

/* Permissions do not bind root, so it becomes nobody. Where it cannot, only the reading is shown. */
static bool reads_but_does_not_write(path folder)
{
    enum { NOBODY = 65534 };
    bool reachable = geteuid() != 0 || (seteuid(NOBODY) == 0 && eaccess(folder.chars, X_OK) == 0);
    if (!reachable && seteuid(0) != 0)
        return false;
    return compiles_for("add") == 0 && (!reachable || is_compiled_every_time("mul"));
}

static void a_read_only_cache_is_read_and_new_kernels_still_run(tide_context *unused)
{
    (void)unused;
    path file, folder = scratch_path("read-only");
    CHECK(fill_cache("read-only", "add", &file) && chmod(file.chars, 0444) == 0 && chmod(folder.chars, 0555) == 0);
    pid_t child = fork();
    if (child == 0)
        _exit(!reads_but_does_not_write(folder));
    bool worked = succeeds(child);
    CHECK(chmod(folder.chars, 0700) == 0 && worked);
}

static void the_default_folder_is_used_unless_the_setting_is_empty(tide_context *unused)
{
    (void)unused;
    setenv("XDG_CACHE_HOME", scratch_path("default").chars, 1);
    use_no_cache();
    CHECK(is_compiled_every_time("add") && entries_in(scratch_path("default"), NULL) == 0);
    unsetenv("TIDE_CACHE_DIR");
    CHECK(is_compiled_once("add") && entries_in(scratch_path("default/tide/cuda"), NULL) == 1);
}

/* Waits for the gate to close. It then removes the file again and again, so that some write it while others read. */
static bool contend(path file, int gate)
{
    char nothing;
    bool right = read(gate, &nothing, 1) == 0;
    for (int round = 0; right && round < 25; round++) {
        unlink(file.chars);
        right = compiles_for("add") != FAILED && compiles_for("mul") != FAILED && compiles_for("add") != FAILED;
    }
    return right;
}

static void processes_that_write_one_cache_at_once_get_right_results_and_leave_no_drafts(tide_context *unused)
{
    (void)unused;
    enum { WRITERS = 4 };
    path file;
    int gate[2], successes = 0;
    pid_t children[WRITERS];
    CHECK(fill_cache("shared", "add", &file) && pipe2(gate, O_CLOEXEC) == 0);
    for (int i = 0; i < WRITERS; i++) {
        children[i] = fork();
        if (children[i] == 0)
            _exit(close(gate[1]) != 0 || !contend(file, gate[0]));
    }
    close(gate[0]);
    close(gate[1]);
    for (int i = 0; i < WRITERS; i++)
        successes += succeeds(children[i]);
    CHECK(successes == WRITERS && entries_in(scratch_path("shared"), NULL) == 2);
    CHECK(compiles_for("add") == 0 && compiles_for("mul") == 0);
}

const test cache_tests[] = {TEST(one_kernel_serves_many_sizes_and_constants),
                            TEST(a_second_context_compiles_nothing),
                            TEST(a_file_with_a_flipped_bit_in_any_region_is_compiled_again_and_repaired),
                            TEST(a_file_that_is_empty_short_or_long_is_compiled_again_and_repaired),
                            TEST(another_kernels_file_is_not_run),
                            TEST(a_whole_file_that_the_driver_refuses_is_compiled_again),
                            TEST(a_folder_or_a_pipe_in_a_files_place_costs_only_a_compile),
                            TEST(a_cache_that_cannot_be_made_costs_only_a_compile),
                            TEST(a_read_only_cache_is_read_and_new_kernels_still_run),
                            TEST(the_default_folder_is_used_unless_the_setting_is_empty),
                            TEST(processes_that_write_one_cache_at_once_get_right_results_and_leave_no_drafts),
                            {0}};
