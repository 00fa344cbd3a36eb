/* Each format's reader and writer. Their options have been checked, and their device is open. */
#ifndef TD_FORMATS_H
#define TD_FORMATS_H

#include "io/sink.h"
#include "io/source.h"

typedef tide_status td_reader(const td_source *source, const tide_load_options *options, tide_contents *contents);
typedef tide_status td_writer(td_sink *sink, const tide_contents *contents, const tide_save_options *options);

td_reader td_read_npy, td_read_npz, td_read_safetensors, td_read_csv, td_read_tsv, td_read_idx, td_read_image;
td_writer td_write_npy, td_write_npz, td_write_safetensors, td_write_csv, td_write_png;

typedef struct td_format {
    const char *name;
    const char *endings[4];
    td_reader *read;
    td_writer *write; /* NULL for a format that only loads */
    bool has_names;
    char delimiter; /* the usual one, for a format that is text */
} td_format;

/* The row for a caller's format. TIDE_FORMAT_AUTO goes by the path, which is NULL for memory. */
tide_status td_choose_format(tide_context *ctx, tide_format format, const char *path, const td_format **row);
/* Whether a text has an ending, which is in lower case, in either case. Unlike strcasecmp(), it knows no locale. */
bool td_ends_with(const char *text, size_t length, const char *ending);

#endif
