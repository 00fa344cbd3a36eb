/* The elements of one tensor as a binary format lays them out: reading them, and taking them a piece at a time. */
#ifndef TD_ARRAY_H
#define TD_ARRAY_H

#include "core/tensor.h"
#include "io/sink.h"
#include "io/source.h"
#include "io/stored.h"

/* What a header says. */
typedef struct td_array {
    const td_stored *type;
    bool big_endian, column_major;
    tide_list shape;
} td_array;

/* The bytes that the elements take in the file, or INT64_MAX if that overflows. No size may be negative. */
int64_t td_stored_bytes(const td_array *array);
/* Refuses an array that the rest of a stream could not hold. */
tide_status td_require_in_stream(const td_stream *stream, const td_array *array);
/* Adds the bytes that the array will take once loaded to `*total`, and fails if they pass the memory limit. */
tide_status td_budget(tide_context *ctx, const td_array *array, const tide_load_options *options, int64_t *total);
/* Reads an array that is all that is left of a stream, and adds it to the contents. */
tide_status td_read_array(td_stream *stream, const td_array *array, const char *name, const tide_load_options *options,
                          tide_contents *contents);

/* Some elements of `x` in row-major order from offset `first` on, on the CPU and with no gaps. If that needs a copy,
 * the piece is small. */
tide_status td_take_piece(tide_context *ctx, const tide_tensor *x, tide_dtype dtype, int64_t first, tide_tensor **out);
/* Adds the bytes of `x` as `dtype` to `*total`. Fails for a broadcast view that no file could hold. */
tide_status td_saved_bytes(tide_context *ctx, const tide_tensor *x, tide_dtype dtype, int64_t *total);
/* Writes all the elements in row-major order. */
tide_status td_write_elements(td_sink *sink, const tide_tensor *x, tide_dtype dtype);

#endif
