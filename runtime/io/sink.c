#include "io/sink.h"

#include <errno.h>

#include "core/file.h"
#include "core/pace.h"
#include "core/tensor.h"
#include "core/util.h"
#include "io/message.h"

enum { FILE_BUFFER = 64 << 10 };

static tide_status grow(td_sink *sink, int64_t capacity)
{
    tide_tensor *larger;
    TD_TRY(tide_empty(sink->ctx, &(tide_list){1, {capacity}}, TIDE_UINT8, TIDE_CPU, &larger));
    if (sink->memory)
        memcpy(larger->data, sink->memory->data, (size_t)sink->size);
    tide_release(sink->ctx, sink->memory);
    sink->memory = larger;
    return TIDE_OK;
}

tide_status td_expect(td_sink *sink, int64_t bytes)
{
    if (sink->descriptor >= 0)
        return sink->memory ? TIDE_OK : grow(sink, FILE_BUFFER);
    int64_t capacity = sink->memory ? sink->memory->count : 0;
    return sink->memory && bytes <= capacity ? TIDE_OK : grow(sink, td_max(bytes, capacity + capacity / 2));
}

static tide_status write_through(td_sink *sink, const char *bytes, int64_t length)
{
    while (length > 0) {
        TD_TRY(td_check_in(sink->ctx));
        int64_t put = td_write_at(sink->descriptor, bytes, length, sink->start);
        if (put <= 0)
            return td_refuse_errno(sink->ctx, put < 0 ? errno : ENOSPC);
        bytes += put;
        length -= put;
        sink->start += put;
    }
    return TIDE_OK;
}

tide_status td_seek(td_sink *sink, int64_t position)
{
    if (sink->descriptor >= 0 && sink->memory) {
        TD_TRY(write_through(sink, sink->memory->data, sink->position - sink->start));
        sink->start = position;
    }
    sink->position = position;
    return TIDE_OK;
}

tide_status td_write(td_sink *sink, const void *bytes, int64_t length)
{
    bool to_file = sink->descriptor >= 0;
    TD_TRY(td_expect(sink, sink->position + length));
    if (to_file && sink->position - sink->start + length > FILE_BUFFER)
        TD_TRY(td_seek(sink, sink->position));
    if (to_file && length > FILE_BUFFER)
        TD_TRY(write_through(sink, bytes, length));
    else
        memcpy(sink->memory->data + (sink->position - sink->start), bytes, (size_t)length);
    sink->position += length;
    sink->size = td_max(sink->size, sink->position);
    return TIDE_OK;
}
