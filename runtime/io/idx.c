/*
 * IDX, the format of MNIST and its kin: two zero bytes, a type, the number of dims, each size in four bytes, and the
 * elements. All is big-endian. zlib reads plain files as well as gzipped ones.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "core/tensor.h"

enum { BEST_DEFLATE_RATIO = 1032, READ_BUFFER = 128 << 10, LONGEST_READ = 1 << 30 };

typedef struct source {
    tide_context *ctx;
    const char *path;
    gzFile file;
    int64_t size; /* on disk */
} source;

#define refuse(s, format, ...) td_fail((s)->ctx, TIDE_BAD_FILE, "%s: " format, (s)->path, __VA_ARGS__)

/* Fails if zlib has met damage. Its message starts with a name for the descriptor, which is of no use to a reader. */
static tide_status check_stream(const source *s)
{
    int code;
    const char *message = gzerror(s->file, &code), *cause = strstr(message, ": ");
    if (code == Z_MEM_ERROR)
        return td_fail(s->ctx, TIDE_OUT_OF_MEMORY, "%s: out of memory", s->path);
    return code == Z_OK ? TIDE_OK : refuse(s, "the file is damaged or cut short (%s)", cause ? cause + 2 : message);
}

static tide_status read_exactly(const source *s, void *buffer, int64_t bytes, const char *part)
{
    for (int64_t done = 0; done < bytes;) {
        int got = gzread(s->file, (char *)buffer + done, (unsigned)td_min(bytes - done, LONGEST_READ));
        if (got <= 0) {
            TD_TRY(check_stream(s));
            return refuse(s, "the file is cut short: it ends within its %s", part);
        }
        done += got;
    }
    return TIDE_OK;
}

static tide_status read_header(const source *s, tide_list *shape, tide_dtype *dtype)
{
    static const tide_dtype types[] = {[0x08] = TIDE_UINT8, [0x09] = TIDE_INT8,    [0x0b] = TIDE_INT16,
                                       [0x0c] = TIDE_INT32, [0x0d] = TIDE_FLOAT32, [0x0e] = TIDE_FLOAT64};
    unsigned char word[4];
    TD_TRY(read_exactly(s, word, sizeof word, "header"));
    if (word[0] != 0 || word[1] != 0 || word[2] >= TD_COUNT(types) || types[word[2]] == TIDE_AUTO)
        return refuse(s, "not an IDX file: it starts with the bytes %02x %02x %02x %02x", word[0], word[1], word[2],
                      word[3]);
    if (word[3] > TIDE_MAX_DIMS)
        return refuse(s, "it has %d dims, but a tensor has at most %d", word[3], TIDE_MAX_DIMS);
    *dtype = types[word[2]];
    shape->count = word[3];
    for (int axis = 0; axis < shape->count; axis++) {
        TD_TRY(read_exactly(s, word, sizeof word, "header"));
        shape->items[axis] = (int64_t)word[0] << 24 | word[1] << 16 | word[2] << 8 | word[3];
    }
    return TIDE_OK;
}

/* Refuses a header that asks for more than the file could hold, before anything is allocated. */
static tide_status check_size(const source *s, const tide_list *shape, tide_dtype dtype)
{
    double wanted = td_dtype_bytes(dtype), room = (double)s->size;
    for (int axis = 0; axis < shape->count; axis++)
        wanted *= (double)shape->items[axis];
    if (wanted > (gzdirect(s->file) ? room - 4 * (shape->count + 1) : room * BEST_DEFLATE_RATIO))
        return refuse(s, "the file is damaged or cut short: its %" PRId64 " bytes cannot hold %s of %s", s->size,
                      td_list_text(shape).chars, tide_dtype_name(dtype));
    return TIDE_OK;
}

static void to_native_order(char *elements, int64_t count, int size)
{
    for (int64_t i = 0; __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && size > 1 && i < count; i++, elements += size)
        for (int low = 0, high = size - 1; low < high; low++, high--) {
            char byte = elements[low];
            elements[low] = elements[high];
            elements[high] = byte;
        }
}

static tide_status read_elements(const source *s, const tide_tensor *x)
{
    TD_TRY(read_exactly(s, x->data, x->count * td_dtype_bytes(x->dtype), "elements"));
    /* Reading on makes zlib verify its checksum. If it has already seen the end of the file, it must be made to forget
     * that, or it would not notice a checksum that is missing. */
    TD_TRY(check_stream(s));
    gzclearerr(s->file);
    char extra;
    if (gzread(s->file, &extra, 1) > 0)
        return refuse(s, "there are more bytes than its shape %s calls for", td_dims_text(td_tensor_dims(x)).chars);
    TD_TRY(check_stream(s));
    to_native_order(x->data, x->count, td_dtype_bytes(x->dtype));
    return TIDE_OK;
}

static tide_status read_tensor(const source *s, tide_tensor **out)
{
    tide_list shape;
    tide_dtype dtype;
    tide_tensor *x;
    gzbuffer(s->file, READ_BUFFER);
    TD_TRY(read_header(s, &shape, &dtype));
    TD_TRY(check_size(s, &shape, dtype));
    TD_TRY(tide_empty(s->ctx, &shape, dtype, TIDE_CPU, &x));
    return td_deliver(s->ctx, read_elements(s, x), x, out);
}

static tide_status open_source(source *s, int descriptor)
{
    struct stat facts;
    if (fstat(descriptor, &facts) != 0 || !S_ISREG(facts.st_mode))
        return refuse(s, "%s", "not a regular file");
    s->size = facts.st_size;
    s->file = gzdopen(descriptor, "rb");
    return s->file ? TIDE_OK : td_fail(s->ctx, TIDE_OUT_OF_MEMORY, "%s: out of memory", s->path);
}

tide_status tide_load_idx(tide_context *ctx, const char *path, tide_tensor **out)
{
    source s = {.ctx = ctx, .path = path};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* or a pipe with no writer would hang here */
    if (descriptor < 0)
        return refuse(&s, "%s", strerror(errno));
    tide_status status = open_source(&s, descriptor);
    if (status != TIDE_OK) {
        close(descriptor);
        return status;
    }
    status = read_tensor(&s, out);
    gzclose(s.file);
    return status;
}
