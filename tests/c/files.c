/* The C interface to files, and what happens to loading and saving when the system refuses memory. */
#include <dirent.h>
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "check.h"
#include "core/context.h"
#include "scratch.h"

static int entries_in(const char *path)
{
    int count = -2;
    DIR *listing = opendir(path);
    while (listing && readdir(listing))
        count++;
    if (listing)
        closedir(listing);
    return count;
}

/* The lowest, which is the one that a leak would take. */
static int free_descriptor(void)
{
    int descriptor = dup(STDOUT_FILENO);
    close(descriptor);
    return descriptor;
}

/* What the tests that run for each format work on. */
static const char *sample;
static tide_format format;

/* Refuses each allocation of an action in turn. Gives how many there were, or -1 after a wrong status or a leak. */
static int refuse_each(tide_context *ctx, tide_status (*action)(tide_context *ctx, const tide_contents *contents),
                       const tide_contents *contents)
{
    td_allocator before = ctx->allocator;
    int descriptor = free_descriptor();
    for (int refusals = 0;; refusals++) {
        tide_empty_cache(ctx, TIDE_CPU);
        ctx->allocator.failing_allocation = ctx->allocator.usage.system_allocations + refusals + 1;
        tide_status status = action(ctx, contents);
        bool refused = ctx->allocator.usage.system_allocations >= ctx->allocator.failing_allocation;
        ctx->allocator.failing_allocation = 0;
        if (status != (refused ? TIDE_OUT_OF_MEMORY : TIDE_OK) || ctx->allocator.in_use != before.in_use ||
            ctx->allocator.usage.live != before.usage.live || free_descriptor() != descriptor ||
            (refused && entries_in(scratch(".").chars) != 0))
            return -1;
        if (!refused)
            return refusals;
    }
}

static tide_status load_sample(tide_context *ctx, const tide_contents *unused)
{
    (void)unused;
    tide_contents *contents = NULL;
    tide_load_options options = TIDE_LOAD_DEFAULTS;
    options.dtype = TIDE_FLOAT32;
    tide_status status = tide_load(ctx, sample, TIDE_FORMAT_AUTO, &options, &contents);
    tide_contents_free(ctx, contents);
    return status;
}

static void refusing_each_allocation_of_a_load_gives_an_error_and_leaks_nothing(tide_context *ctx)
{
    CHECK(refuse_each(ctx, load_sample, NULL) > 3);
}

static tide_status save(tide_context *ctx, const tide_contents *contents)
{
    return tide_save(ctx, scratch("saved").chars, format, contents, NULL);
}

static tide_status encode(tide_context *ctx, const tide_contents *contents)
{
    tide_tensor *bytes = NULL;
    tide_status status = tide_encode(ctx, format, contents, NULL, &bytes);
    tide_release(ctx, bytes);
    return status;
}

static void refusing_each_allocation_of_a_save_gives_an_error_and_leaves_no_file(tide_context *ctx)
{
    tide_contents *contents;
    tide_tensor *turned, *halves;
    CHECK_OK(tide_to(ctx, counting(ctx, (tide_list){2, {40, 50}}), TIDE_BFLOAT16, TIDE_CPU, &halves));
    CHECK_OK(tide_transpose(ctx, halves, 1, 2, &turned));
    CHECK_OK(tide_contents_new(ctx, &contents));
    CHECK_OK(tide_contents_add_tensor(ctx, contents, "a", turned));
    if (tide_format_has_names(format))
        CHECK_OK(tide_contents_add_tensor(ctx, contents, "b", halves));
    CHECK(refuse_each(ctx, encode, contents) > 2);
    CHECK(refuse_each(ctx, save, contents) > 2 && unlink(scratch("saved").chars) == 0);
    tide_contents_free(ctx, contents);
}

static void a_table_loads_by_its_options_and_its_names_count_from_one(tide_context *ctx)
{
    static const char text[] = "a|b|c\n1|2,5|3\n";
    tide_load_options options = TIDE_LOAD_DEFAULTS;
    options.delimiter = '|';
    options.columns = (tide_column[]){{"b", 0}};
    options.column_count = 1;
    tide_contents *contents;
    CHECK_OK(tide_decode(ctx, text, strlen(text), TIDE_FORMAT_CSV, &options, &contents));
    CHECK(number_in(ctx, tide_contents_tensor(contents, 1)) == 2.5);
    CHECK(strcmp(tide_contents_name(contents, TIDE_SECTION_COLUMNS, 1), "b") == 0);
    CHECK(!tide_contents_name(contents, TIDE_SECTION_COLUMNS, 0) && !tide_contents_tensor(contents, 2));
    /* A name of its own, which adding more of them moves. */
    for (int i = 1; i < 1000; i++)
        CHECK_OK(tide_contents_add_column(ctx, contents, tide_contents_name(contents, TIDE_SECTION_COLUMNS, i)));
    CHECK(strcmp(tide_contents_name(contents, TIDE_SECTION_COLUMNS, 1000), "b") == 0);
    tide_contents_free(ctx, contents);
}

static void an_interrupted_save_leaves_no_file(tide_context *ctx)
{
    tide_contents *contents;
    CHECK_OK(tide_contents_new(ctx, &contents));
    CHECK_OK(tide_contents_add_tensor(ctx, contents, "a", counting(ctx, (tide_list){2, {40, 50}})));
    tide_interrupt(ctx);
    tide_status status = tide_save(ctx, scratch("saved.csv").chars, TIDE_FORMAT_AUTO, contents, NULL);
    tide_contents_free(ctx, contents);
    CHECK(status == TIDE_INTERRUPTED && entries_in(scratch(".").chars) == 0);
}

static void bad_arguments_are_refused(tide_context *ctx)
{
    tide_contents *contents;
    tide_tensor *bytes;
    CHECK(tide_decode(ctx, "1", 1, TIDE_FORMAT_AUTO, NULL, &contents) == TIDE_BAD_ARGUMENT);
    CHECK(tide_decode(ctx, "1", 1, (tide_format)99, NULL, &contents) == TIDE_BAD_ARGUMENT);
    CHECK(tide_decode(ctx, "1", 1, TIDE_FORMAT_CSV, &(tide_load_options){0}, &contents) == TIDE_BAD_ARGUMENT);
    CHECK(tide_decode(ctx, NULL, 0, TIDE_FORMAT_NPY, NULL, &contents) == TIDE_BAD_FILE);
    CHECK_OK(tide_contents_new(ctx, &contents));
    CHECK(tide_contents_add_tensor(ctx, contents, "a", NULL) == TIDE_BAD_ARGUMENT);
    CHECK(tide_encode(ctx, TIDE_FORMAT_NPY, contents, NULL, &bytes) == TIDE_BAD_ARGUMENT);
    CHECK(strstr(tide_error(ctx), "one tensor, not 0"));
    tide_contents_free(ctx, contents);
}

static void an_idx_file_loads_as_one_tensor(tide_context *ctx)
{
    tide_tensor *x;
    CHECK_OK(tide_load_idx(ctx, FILES "/idx/int16.idx", &x));
    CHECK(tide_numel(x) == 6 && ((const int16_t *)tide_data(x))[5] == 5);
    tide_release(ctx, x);
    CHECK(ctx->allocator.in_use == 0);
}

static void the_hosts_rounding_mode_changes_no_digit_and_is_kept(tide_context *ctx)
{
    static const char text[] = "0.3,1e-300,0.30000000000000004\n";
    tide_contents *contents = NULL;
    tide_tensor *bytes = NULL;
    fesetround(FE_UPWARD);
    if (tide_decode(ctx, text, strlen(text), TIDE_FORMAT_CSV, NULL, &contents) == TIDE_OK)
        tide_encode(ctx, TIDE_FORMAT_CSV, contents, NULL, &bytes);
    int mode = fegetround();
    fesetround(FE_TONEAREST);
    tide_contents_free(ctx, contents);
    CHECK(mode == FE_UPWARD && bytes && tide_numel(bytes) == (int64_t)strlen(text));
    CHECK(memcmp(tide_data(bytes), text, strlen(text)) == 0);
}

/* False, having said why, if the sample's format is not in this build. */
static bool is_available(void)
{
    tide_context *ctx;
    bool available = tide_open(&ctx) != TIDE_OK || load_sample(ctx, NULL) != TIDE_UNAVAILABLE;
    if (!available)
        printf("skipped: %s\n", tide_error(ctx));
    tide_close(ctx);
    return available;
}

int main(void)
{
    static const struct {
        const char *sample;
        tide_format saved_as;
    } rows[] = {{FILES "/npy/tide-0.1.0.npy", TIDE_FORMAT_NPY},
                {FILES "/npz/tide-0.1.0-deflated.npz", TIDE_FORMAT_NPZ},
                {FILES "/safetensors/tide-0.1.0.safetensors", TIDE_FORMAT_SAFETENSORS},
                {FILES "/csv/excel-utf16.tsv", TIDE_FORMAT_CSV},
                {.sample = FILES "/idx/int16.idx.gz"},
                {.sample = FILES "/png/palette.png"},
                {.sample = FILES "/jpeg/progressive.jpg"}};
    int skipped = 0;
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        sample = rows[i].sample;
        format = rows[i].saved_as;
        if (!is_available()) {
            skipped += format == TIDE_FORMAT_AUTO ? 1 : 2;
            continue;
        }
        run_tests((test[]){TEST(refusing_each_allocation_of_a_load_gives_an_error_and_leaks_nothing), {0}});
        if (format != TIDE_FORMAT_AUTO)
            run_tests((test[]){TEST(refusing_each_allocation_of_a_save_gives_an_error_and_leaves_no_file), {0}});
    }
    run_tests((test[]){TEST(a_table_loads_by_its_options_and_its_names_count_from_one),
                       TEST(an_interrupted_save_leaves_no_file),
                       TEST(bad_arguments_are_refused),
                       TEST(an_idx_file_loads_as_one_tensor),
                       TEST(the_hosts_rounding_mode_changes_no_digit_and_is_kept),
                       {0}});
    if (skipped > 0)
        printf("skipped: %d tests\n", skipped);
    return report_tests();
}
