/* A libFuzzer target for the parser of FORMAT. Whatever loads must also survive being saved and loaded again. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "core/context.h"
#include "core/dtype.h"

#ifndef FORMAT
#define FORMAT TIDE_FORMAT_CSV /* for tools that read this file alone */
#endif

enum { MEMORY_LIMIT = 32 << 20, MOST_COMPARED = 1 << 12 };

static const tide_format parsed = FORMAT;
static tide_context *ctx;

#define REQUIRE(condition)                                                                               \
    do {                                                                                                 \
        if (!(condition)) {                                                                              \
            (void)fprintf(stderr, "line %d: %s is false; the last error was %s\n", __LINE__, #condition, \
                          tide_error(ctx));                                                              \
            abort();                                                                                     \
        }                                                                                                \
    } while (0)

/* Or nearly every change to a PNG would be refused for its checksum alone. */
static void mend_png_checksums(uint8_t *bytes, size_t size)
{
    for (size_t at = 8, length; at + 12 <= size; at += length + 12) {
        length = (size_t)bytes[at] << 24 | (size_t)bytes[at + 1] << 16 | (size_t)bytes[at + 2] << 8 | bytes[at + 3];
        if (length > size - at - 12)
            return;
        uLong sum = crc32(0, bytes + at + 4, (uInt)length + 4);
        for (size_t i = 0; i < 4; i++)
            bytes[at + 8 + length + i] = (uint8_t)(sum >> (24 - 8 * i));
    }
}

/* The length picks the options, so that an input is a plain file and seeds need nothing added. */
static tide_load_options options_for(size_t size)
{
    static const tide_column columns[] = {{NULL, -1}, {"a", 0}, {NULL, 1}};
    tide_load_options options = TIDE_LOAD_DEFAULTS;
    options.dtype = (tide_dtype)(size % TD_DTYPES);
    if (parsed != TIDE_FORMAT_CSV)
        return options;
    options.header = (tide_header)(size % 3);
    options.delimiter = "\0,;\t |\0"[size % 7];
    options.decimal = "\0\0\0.,"[size % 5];
    options.column_count = size % 4;
    options.columns = options.column_count > 0 ? columns : NULL;
    return options;
}

static void require_same(const tide_tensor *x, const tide_tensor *y)
{
    tide_tensor *dense;
    REQUIRE(tide_numel(x) == tide_numel(y) && tide_contiguous(ctx, x, &dense) == TIDE_OK);
    tide_dtype from = tide_dtype_of(x), to = tide_dtype_of(y);
    for (size_t i = 0; i < (size_t)tide_numel(x); i++) {
        double a = td_as_real(tide_decode_scalar(from, (char *)tide_data(dense) + i * tide_dtype_size(from)));
        double b = td_as_real(tide_decode_scalar(to, (char *)tide_data(y) + i * tide_dtype_size(to)));
        REQUIRE(a == b || (isnan(a) && isnan(b)));
    }
    tide_release(ctx, dense);
}

static void round_trip(const tide_tensor *x)
{
    tide_format format = parsed == TIDE_FORMAT_CSV ? TIDE_FORMAT_CSV : TIDE_FORMAT_NPY;
    tide_contents *saved, *loaded;
    tide_tensor *bytes;
    REQUIRE(tide_contents_new(ctx, &saved) == TIDE_OK && tide_contents_add_tensor(ctx, saved, NULL, x) == TIDE_OK);
    REQUIRE(tide_encode(ctx, format, saved, NULL, &bytes) == TIDE_OK);
    REQUIRE(tide_decode(ctx, tide_data(bytes), (size_t)tide_numel(bytes), format, NULL, &loaded) == TIDE_OK);
    require_same(x, tide_contents_tensor(loaded, 1));
    tide_release(ctx, bytes);
    tide_contents_free(ctx, loaded);
    tide_contents_free(ctx, saved);
}

static void decode(const uint8_t *bytes, size_t size, const tide_load_options *options)
{
    tide_contents *contents = NULL;
    ctx->error[0] = '\0';
    REQUIRE(tide_set_memory_limit(ctx, TIDE_CPU, MEMORY_LIMIT) == TIDE_OK);
    tide_status status = tide_decode(ctx, bytes, size, parsed, options, &contents);
    REQUIRE(status == TIDE_OK ? contents != NULL : !contents && ctx->error[0] && status != TIDE_UNAVAILABLE);
    REQUIRE(tide_set_memory_limit(ctx, TIDE_CPU, 2 * MEMORY_LIMIT) == TIDE_OK);
    const tide_tensor *first = contents ? tide_contents_tensor(contents, 1) : NULL;
    if (first && tide_numel(first) <= MOST_COMPARED)
        round_trip(first);
    tide_contents_free(ctx, contents);
    tide_empty_cache(ctx, TIDE_CPU); /* to the leak checker, the links between cached blocks are poisoned */
    REQUIRE(ctx->allocator.in_use == 0 && ctx->allocator.usage.live == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
    REQUIRE(ctx || (tide_open(&ctx) == TIDE_OK && tide_set_num_threads(ctx, 1) == TIDE_OK));
    uint8_t *bytes = malloc(size + (size == 0));
    REQUIRE(bytes);
    memcpy(bytes, input, size);
    if (parsed == TIDE_FORMAT_PNG)
        mend_png_checksums(bytes, size);
    tide_load_options options = options_for(size);
    decode(bytes, size, NULL);
    decode(bytes, size, &options);
    free(bytes);
    return 0;
}
