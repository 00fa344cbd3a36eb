/* What each system does in its own way: threads, the clock, memory, libraries and files. */
#include <stdatomic.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "check.h"
#include "core/dtype.h"
#include "core/file.h"
#include "core/system.h"
#include "core/thread.h"
#include "scratch.h"

#ifdef _WIN32
#define MATH_LIBRARY "msvcrt.dll"
#else
#define MATH_LIBRARY "libm.so.6"
#endif

enum { PLAYERS = 4, ROUNDS = 200 };

typedef struct game {
    td_mutex mutex;
    td_condition changed;
    int turn;
    atomic_int seats;
} game;

/* No player can finish unless all run at once and each wakes the next. */
static void play(void *argument)
{
    game *g = argument;
    int seat = g->seats++;
    td_lock(&g->mutex);
    for (int round = 0; round < ROUNDS; round++) {
        while (g->turn % PLAYERS != seat)
            td_await(&g->changed, &g->mutex);
        g->turn++;
        td_wake_all(&g->changed);
    }
    td_unlock(&g->mutex);
}

static void threads_take_turns_and_are_joined(tide_context *ctx)
{
    (void)ctx;
    static game g = {TD_MUTEX_START, TD_CONDITION_START, 0, 0};
    static td_thread players[PLAYERS];
    for (int i = 0; i < PLAYERS; i++)
        CHECK(td_start_thread(&players[i], play, &g));
    for (int i = 0; i < PLAYERS; i++)
        td_join_thread(&players[i]);
    CHECK(g.turn == PLAYERS * ROUNDS);
}

static void the_clock_counts_seconds_in_small_steps(tide_context *ctx)
{
    (void)ctx;
    time_t date = time(NULL);
    double start = tide_clock(), now = start, least_step = 1;
    while (time(NULL) < date + 2) {
        double before = now;
        usleep(1000);
        now = tide_clock();
        CHECK(now >= before);
        double next = tide_clock();
        least_step = next > now && next - now < least_step ? next - now : least_step;
    }
    CHECK(now - start > 0.9 && now - start < 600 && least_step < 1e-3);
}

static void the_machine_has_memory_cores_and_a_cache(tide_context *ctx)
{
    (void)ctx;
    CHECK(td_system_memory() > 64 << 20 && td_system_memory() < INT64_MAX);
    CHECK(td_system_cores() >= 1 && td_system_cache() >= 256 << 10);
    for (size_t size = 64; size < 32 << 20; size *= 3) {
        char *block = td_system_allocate(size);
        CHECK(block && (uintptr_t)block % 64 == 0);
        block[0] = block[size - 1] = 1;
        td_system_free(block, size);
    }
}

static void a_library_gives_its_functions_and_its_folder(tide_context *ctx)
{
    (void)ctx;
    double (*cosine)(double) = NULL;
    char folder[1024];
    void *library = td_open_library(MATH_LIBRARY);
    CHECK(library && td_library_folder(td_find_symbol(library, "cos"), folder, sizeof folder) && folder[0]);
    const char *missing = td_bind_library(library, (td_symbol[]){{"cos", 0}}, 1, &cosine);
    CHECK(!missing && cosine(0) == 1);
    CHECK(td_bind_library(td_open_library(MATH_LIBRARY), (td_symbol[]){{"absent", 0}}, 1, &cosine));
    CHECK(!td_open_library("./no-such-library") && td_library_error().chars[0]);
}

static tide_status save_counting(tide_context *ctx, const char *path, tide_format format, int64_t count)
{
    tide_contents *contents;
    TD_TRY(tide_contents_new(ctx, &contents));
    tide_status status = tide_contents_add_tensor(ctx, contents, "", counting(ctx, (tide_list){1, {count}}));
    status = status == TIDE_OK ? tide_save(ctx, path, format, contents, NULL) : status;
    tide_contents_free(ctx, contents);
    return status;
}

static bool loads_counting(tide_context *ctx, const char *path, int64_t count)
{
    tide_contents *contents;
    if (tide_load(ctx, path, TIDE_FORMAT_NPY, NULL, &contents) != TIDE_OK)
        return false;
    const tide_tensor *x = tide_contents_tensor(contents, 1);
    bool same = tide_numel(x) == count;
    for (int64_t i = 0; same && i < count; i++)
        same = ((const double *)tide_data(x))[i] == (double)(i + 1);
    tide_contents_free(ctx, contents);
    return same;
}

static void a_file_named_in_utf8_is_replaced_and_read_on_several_threads(tide_context *ctx)
{
    enum { MANY = 1 << 20 };
    td_text place = scratch("\xe6\xbd\xae \xf0\x9f\x8c\x8a.npy");
    const char *path = place.chars;
    CHECK_OK(tide_set_num_threads(ctx, 3));
    CHECK(save_counting(ctx, path, TIDE_FORMAT_AUTO, MANY) == TIDE_OK && loads_counting(ctx, path, MANY));
    CHECK(save_counting(ctx, path, TIDE_FORMAT_AUTO, 3) == TIDE_OK && loads_counting(ctx, path, 3));
    CHECK(save_counting(ctx, path, TIDE_FORMAT_PNG, 5) != TIDE_OK && loads_counting(ctx, path, 3));
    td_remove_file(path);
    CHECK(!loads_counting(ctx, path, 3) && strstr(tide_error(ctx), "No such file"));
}

static void a_folder_is_no_file_and_a_file_needs_a_folder(tide_context *ctx)
{
    CHECK(!loads_counting(ctx, scratch(".").chars, 3) && strstr(tide_error(ctx), "not a regular file"));
    CHECK(save_counting(ctx, scratch(".").chars, TIDE_FORMAT_NPY, 3) == TIDE_BAD_FILE);
    CHECK(strstr(tide_error(ctx), "not a regular file"));
    CHECK(save_counting(ctx, scratch("absent/a.npy").chars, TIDE_FORMAT_NPY, 3) == TIDE_BAD_FILE);
    CHECK(strstr(tide_error(ctx), "No such file"));
}

static void a_new_file_takes_no_name_in_use_but_a_renamed_one_does(tide_context *ctx)
{
    (void)ctx;
    td_text old = scratch("old"), draft = scratch("draft");
    CHECK(td_close_file(td_create_file(old.chars)) && td_create_file(old.chars) == -1);
    int file = td_create_file(draft.chars);
    CHECK(td_write_at(file, "\n\x1a", 2, 1) == 2 && td_close_file(file) && td_rename_file(draft.chars, old.chars));
    int64_t size;
    char bytes[4];
    file = td_open_file(old.chars, &size);
    CHECK(file >= 0 && size == 3 && td_read_at(file, bytes, 4, 0) == 3 && memcmp(bytes, "\0\n\x1a", 3) == 0);
    CHECK(td_read_at(file, bytes, 4, 3) == 0 && td_close_file(file));
    td_remove_file(old.chars);
}

static tide_status decode_name(tide_context *ctx, const char *bytes, size_t length, const char *name)
{
    tide_contents *contents;
    TD_TRY(tide_decode(ctx, bytes, length, TIDE_FORMAT_CSV, NULL, &contents));
    bool same = strcmp(tide_contents_name(contents, TIDE_SECTION_COLUMNS, 1), name) == 0;
    tide_contents_free(ctx, contents);
    return same ? TIDE_OK : TIDE_BAD_ARGUMENT;
}

static void utf16_becomes_utf8_and_half_a_pair_is_refused(tide_context *ctx)
{
    static const char name[] = "a\xc3\xa9\xe6\xbd\xae\xf0\x9f\x8c\x8a";
    CHECK_OK(decode_name(ctx, "\xfe\xff\0a\0\xe9\x6f\x6e\xd8\x3c\xdf\x0a\0\n\0\x31", 16, name));
    CHECK_OK(decode_name(ctx, "\xff\xfe\x61\0\xe9\0\x6e\x6f\x3c\xd8\x0a\xdf\n\0\x31\0", 16, name));
    CHECK(decode_name(ctx, "\xfe\xff\0a\xd8\x3c\0\n\0\x31", 10, name) == TIDE_BAD_FILE);
    CHECK(strstr(tide_error(ctx), "byte 4 is not UTF-16"));
    CHECK(decode_name(ctx, "\xfe\xff\0a\xdf\x0a", 6, name) == TIDE_BAD_FILE);
    CHECK(decode_name(ctx, "\xfe\xff\0a\0", 5, name) == TIDE_BAD_FILE);
}

/* A build either reads a format, and so finds these bytes damaged, or names the library that it lacks. */
static void a_missing_library_is_named(tide_context *ctx)
{
    static const struct {
        tide_format format;
        char bytes[16];
        const char *library;
    } rows[] = {{TIDE_FORMAT_IDX, "\x1f\x8b", "no zlib"},
                {TIDE_FORMAT_NPZ, "PK", "no libzip"},
                {TIDE_FORMAT_SAFETENSORS, "\2", "no Jansson"},
                {TIDE_FORMAT_PNG, "\x89PNG", "no libpng"},
                {TIDE_FORMAT_JPEG, "\xff\xd8", "no libjpeg"}};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        tide_contents *contents;
        tide_status status = tide_decode(ctx, rows[i].bytes, sizeof rows[i].bytes, rows[i].format, NULL, &contents);
        CHECK(status == TIDE_BAD_FILE || (status == TIDE_UNAVAILABLE && strstr(tide_error(ctx), rows[i].library)));
    }
}

int main(void)
{
    run_tests((test[]){TEST(threads_take_turns_and_are_joined),
                       TEST(the_clock_counts_seconds_in_small_steps),
                       TEST(the_machine_has_memory_cores_and_a_cache),
                       TEST(a_library_gives_its_functions_and_its_folder),
                       TEST(a_file_named_in_utf8_is_replaced_and_read_on_several_threads),
                       TEST(a_folder_is_no_file_and_a_file_needs_a_folder),
                       TEST(a_new_file_takes_no_name_in_use_but_a_renamed_one_does),
                       TEST(utf16_becomes_utf8_and_half_a_pair_is_refused),
                       TEST(a_missing_library_is_named),
                       {0}});
    return report_tests();
}
