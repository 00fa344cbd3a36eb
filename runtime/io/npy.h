/* The header of an npy file, which each member of an npz file has too. */
#ifndef TD_NPY_H
#define TD_NPY_H

#include "io/array.h"

typedef struct td_npy_header {
    char bytes[512];
    int length;
    tide_dtype dtype; /* of the elements that follow */
} td_npy_header;

td_npy_header td_make_npy_header(const tide_tensor *x);
/* Reads a header, and checks that the stream has room for what it describes. */
tide_status td_read_npy_header(td_stream *stream, td_array *array);
/* Reads the Python dict within a header, which ends with a zero byte. */
tide_status td_parse_npy_dict(tide_context *ctx, const char *text, td_array *array);

#endif
