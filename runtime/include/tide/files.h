/* Files. A part of tide.h, which is the header to include. docs/files.md describes the formats and their limits. */
#ifndef TIDE_FILES_H
#define TIDE_FILES_H

typedef enum tide_format {
    TIDE_FORMAT_AUTO, /* as an argument beside a path: the format that the path's ending gives */
    TIDE_FORMAT_NPY,
    TIDE_FORMAT_NPZ,
    TIDE_FORMAT_SAFETENSORS,
    TIDE_FORMAT_CSV,
    TIDE_FORMAT_TSV,
    TIDE_FORMAT_IDX,
    TIDE_FORMAT_PNG,
    TIDE_FORMAT_JPEG
} tide_format;

/* The format's name, such as "npy", or NULL for a value that is no format. */
const char *tide_format_name(tide_format format);
/* Whether the format holds any number of tensors by name, rather than one. */
bool tide_format_has_names(tide_format format);
/* The format with a name or an ending, such as "npy" or ".JPG". */
tide_status tide_find_format(tide_context *ctx, const char *name, tide_format *format);
/* The format that the ending of a path gives. */
tide_status tide_format_of_path(tide_context *ctx, const char *path, tide_format *format);

/* ---- What a file holds. Positions count from 1, and one that is out of range gives NULL. ---- */

typedef struct tide_contents tide_contents;

typedef enum tide_section {
    TIDE_SECTION_TENSORS, /* a format that holds one tensor gives it the name "" */
    TIDE_SECTION_COLUMNS, /* the names in the header of a CSV or TSV file */
    TIDE_SECTION_METADATA /* the names and texts of a safetensors file */
} tide_section;

/* Makes empty contents, to be passed to tide_contents_free() before their context is closed. */
tide_status tide_contents_new(tide_context *ctx, tide_contents **out);
/* Frees contents, and releases their tensors. Accepts NULL. */
void tide_contents_free(tide_context *ctx, tide_contents *contents);
/* Adds a tensor, which is retained and not copied. A NULL name is "". */
tide_status tide_contents_add_tensor(tide_context *ctx, tide_contents *contents, const char *name,
                                     const tide_tensor *x);
/* Adds the name of the next column. */
tide_status tide_contents_add_column(tide_context *ctx, tide_contents *contents, const char *name);
/* Adds an entry of metadata. */
tide_status tide_contents_add_metadata(tide_context *ctx, tide_contents *contents, const char *name, const char *text);
/* The number of entries in a section. */
int64_t tide_contents_count(const tide_contents *contents, tide_section section);
/* The name of an entry; valid until the contents change. */
const char *tide_contents_name(const tide_contents *contents, tide_section section, int64_t position);
/* A tensor, which needs tide_retain() to outlive the contents. */
const tide_tensor *tide_contents_tensor(const tide_contents *contents, int64_t position);
/* The text of an entry of metadata; valid until the contents change. */
const char *tide_contents_metadata(const tide_contents *contents, int64_t position);

/* ---- Loading. NULL options are the defaults. A format that this build lacks gives TIDE_UNAVAILABLE. ---- */

typedef enum tide_header { TIDE_HEADER_AUTO, TIDE_HEADER_PRESENT, TIDE_HEADER_ABSENT } tide_header;

/* A column of a CSV file, by its name, or by its position when `name` is NULL. */
typedef struct tide_column {
    const char *name;
    int64_t position;
} tide_column;

/* Start from TIDE_LOAD_DEFAULTS. `struct_size` lets a later library tell which fields the caller knows. */
typedef struct tide_load_options {
    size_t struct_size;
    tide_device device;
    tide_dtype dtype; /* converts every tensor; TIDE_AUTO keeps the file's, which for CSV and TSV is float64 */
    /* The rest is for CSV and TSV only. */
    tide_header header;
    char delimiter;             /* 0 finds it from the file */
    char decimal;               /* '.' or ','; 0 finds it from the file */
    const tide_column *columns; /* those to keep, in this order; NULL keeps all */
    size_t column_count;
} tide_load_options;

#define TIDE_LOAD_DEFAULTS                                                              \
    {                                                                                   \
        sizeof(tide_load_options), TIDE_CPU, TIDE_AUTO, TIDE_HEADER_AUTO, 0, 0, NULL, 0 \
    }

/* Reads a file. */
tide_status tide_load(tide_context *ctx, const char *path, tide_format format, const tide_load_options *options,
                      tide_contents **out);
/* Reads the bytes of a file from memory, and keeps no pointer to them. */
tide_status tide_decode(tide_context *ctx, const void *bytes, size_t length, tide_format format,
                        const tide_load_options *options, tide_contents **out);
/* Reads an IDX file, plain or gzipped, to the CPU. */
tide_status tide_load_idx(tide_context *ctx, const char *path, tide_tensor **out);

/* ---- Saving, as npy, npz, safetensors, CSV or TSV. Tensors may have any strides and be on any device. ---- */

/* Start from TIDE_SAVE_DEFAULTS. */
typedef struct tide_save_options {
    size_t struct_size;
    bool compress;  /* npz: deflate the members */
    char delimiter; /* CSV and TSV: 0 is the format's own */
} tide_save_options;

#define TIDE_SAVE_DEFAULTS                  \
    {                                       \
        sizeof(tide_save_options), false, 0 \
    }

/* Writes a file. Whatever happens meanwhile, the path holds either the old file or the whole of the new one. */
tide_status tide_save(tide_context *ctx, const char *path, tide_format format, const tide_contents *contents,
                      const tide_save_options *options);
/* Gives the bytes that tide_save() would write, as a contiguous 1-d uint8 tensor on the CPU. */
tide_status tide_encode(tide_context *ctx, tide_format format, const tide_contents *contents,
                        const tide_save_options *options, tide_tensor **out);

#endif
