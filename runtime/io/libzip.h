/* libzip, opened on first use: it brings OpenSSL with it, which would double the time that Tide takes to start. */
#ifndef TD_LIBZIP_H
#define TD_LIBZIP_H

#include <zip.h>

#include "core/status.h"

/* clang-format off */
#define TD_ZIP_FUNCTIONS(X) \
    X(open_from_source) X(close) X(discard) X(get_error) X(get_num_entries) X(stat_index) X(stat_init) \
    X(fopen_index) X(fread) X(fclose) X(file_get_error) X(file_add) X(file_set_dostime) X(set_file_compression) \
    X(file_set_external_attributes) X(source_function_create) X(source_free) X(source_seek_compute_offset) \
    X(error_strerror) X(error_fini)
/* clang-format on */

/* One archive, being read or written. */
typedef struct td_zip {
#define X(name) __typeof__(zip_##name) *name;
    TD_ZIP_FUNCTIONS(X)
#undef X
    tide_context *ctx;
    zip_t *archive;
    tide_status failure; /* of a callback, whose cause says more than libzip could */
} td_zip;

/* The commands that a source takes from libzip, as a set. */
#define TD_ZIP_TAKES(command) ((zip_int64_t)1 << ZIP_SOURCE_##command)
#define TD_ZIP_READABLE                                                                                         \
    (TD_ZIP_TAKES(OPEN) | TD_ZIP_TAKES(READ) | TD_ZIP_TAKES(CLOSE) | TD_ZIP_TAKES(STAT) | TD_ZIP_TAKES(ERROR) | \
     TD_ZIP_TAKES(FREE))
#define TD_ZIP_SEEKABLE (TD_ZIP_READABLE | TD_ZIP_TAKES(SEEK) | TD_ZIP_TAKES(TELL) | TD_ZIP_TAKES(SUPPORTS))

/* An archive with no members is only this record, which libzip will not write. */
#define TD_EMPTY_ZIP ((const char[22]){'P', 'K', 5, 6})

/* Opens an archive whose bytes a callback serves. After success the caller closes or discards it. */
tide_status td_zip_open(tide_context *ctx, td_zip *zip, zip_source_callback serve, void *state, int flags);
/* Fails for what libzip reports. */
tide_status td_zip_refuse(td_zip *zip, zip_error_t *error);

/* For callbacks: gives `answer` if `status` is good, and otherwise keeps the failure. */
zip_int64_t td_zip_answer(td_zip *zip, tide_status status, zip_int64_t answer);
/* For callbacks: answers the commands that need to know no more of a source than its size. */
zip_int64_t td_zip_serve_usual(td_zip *zip, void *data, zip_source_cmd_t command, int64_t size);

#endif
