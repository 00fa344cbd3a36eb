/* The table of formats. */
#include "io/formats.h"

#include "core/util.h"
#include "io/message.h"

static const td_format FORMATS[] = {
    [TIDE_FORMAT_NPY] = {"npy", {".npy"}, td_read_npy, .write = td_write_npy},
    [TIDE_FORMAT_NPZ] = {"npz", {".npz"}, td_read_npz, td_write_npz, .has_names = true},
    [TIDE_FORMAT_SAFETENSORS] =
        {"safetensors", {".safetensors"}, td_read_safetensors, td_write_safetensors, .has_names = true},
    [TIDE_FORMAT_CSV] = {"csv", {".csv"}, td_read_csv, td_write_csv, .delimiter = ','},
    [TIDE_FORMAT_TSV] = {"tsv", {".tsv"}, td_read_tsv, td_write_csv, .delimiter = '\t'},
    [TIDE_FORMAT_IDX] = {"idx", {".idx", ".idx.gz", "-ubyte", "-ubyte.gz"}, .read = td_read_idx},
    [TIDE_FORMAT_PNG] = {"png", {".png"}, td_read_image, .write = td_write_png},
    [TIDE_FORMAT_JPEG] = {"jpeg", {".jpeg", ".jpg"}, .read = td_read_image},
};

bool td_ends_with(const char *text, size_t length, const char *ending)
{
    size_t size = strlen(ending);
    for (; size > 0 && length > 0; size--, length--) {
        char letter = text[length - 1];
        if ((letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter) != ending[size - 1])
            return false;
    }
    return size == 0;
}

const char *tide_format_name(tide_format format)
{
    return (unsigned)format < TD_COUNT(FORMATS) ? FORMATS[format].name : NULL;
}

bool tide_format_has_names(tide_format format)
{
    return tide_format_name(format) && FORMATS[format].has_names;
}

/* With `whole`, the text must be all of an ending but its first character. */
static tide_format match(const char *text, bool whole)
{
    size_t length = strlen(text);
    for (int format = TIDE_FORMAT_NPY; format < TD_COUNT(FORMATS); format++)
        for (int i = 0; i < TD_COUNT(FORMATS[format].endings) && FORMATS[format].endings[i]; i++) {
            const char *ending = FORMATS[format].endings[i] + whole;
            if ((!whole || strlen(ending) == length) && td_ends_with(text, length, ending))
                return (tide_format)format;
        }
    return TIDE_FORMAT_AUTO;
}

tide_status tide_find_format(tide_context *ctx, const char *name, tide_format *format)
{
    tide_format found = match(name + (name[0] == '.'), true);
    if (found == TIDE_FORMAT_AUTO)
        return td_fail(ctx, TIDE_BAD_ARGUMENT,
                       "unknown format %s; the formats are npy, npz, safetensors, csv, tsv, idx, png and jpeg",
                       td_quote_name(name).chars);
    *format = found;
    return TIDE_OK;
}

tide_status tide_format_of_path(tide_context *ctx, const char *path, tide_format *format)
{
    tide_format found = match(path, false);
    if (found == TIDE_FORMAT_AUTO)
        return td_in_file(ctx, path,
                          td_refuse(ctx, "unknown format; a file's name must end in .npy, .npz, .safetensors, .csv, "
                                         ".tsv, .png, .jpg or .jpeg, or in -ubyte or .idx with or without .gz"));
    *format = found;
    return TIDE_OK;
}

tide_status td_choose_format(tide_context *ctx, tide_format format, const char *path, const td_format **row)
{
    if (format == TIDE_FORMAT_AUTO && path)
        TD_TRY(tide_format_of_path(ctx, path, &format));
    if (!tide_format_name(format))
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "%d is not a format", (int)format);
    *row = &FORMATS[format];
    return TIDE_OK;
}
