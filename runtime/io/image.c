#include "io/image.h"

#include <inttypes.h>

#include "core/util.h"
#include "io/contents.h"
#include "io/formats.h"
#include "io/message.h"

enum { MOST_PIXELS = 1 << 28, LONGEST_SIDE = 1 << 20 };

tide_status td_check_image(const td_source *source, int64_t height, int64_t width, double least_bytes)
{
    if (td_max(height, width) > LONGEST_SIDE || height * width > MOST_PIXELS)
        return td_refuse(source->ctx,
                         "it claims %" PRId64 " by %" PRId64 " pixels, but the limit is 2^28, and 2^20 a side", width,
                         height);
    if (least_bytes > (double)source->size)
        return td_refuse(source->ctx,
                         "the file is damaged or cut short: its %" PRId64 " bytes cannot hold %" PRId64 " by %" PRId64
                         " pixels",
                         source->size, width, height);
    return TIDE_OK;
}

/* Images are often saved under the other's ending, so their first bytes decide. */
tide_status td_read_image(const td_source *source, const tide_load_options *options, tide_contents *contents)
{
    char start[8];
    td_stream stream = td_plain_stream(source, 0, source->size);
    TD_TRY(td_read_exactly(&stream, start, sizeof start, "header"));
    stream.position = 0;
    bool is_png = memcmp(start, "\x89PNG", 4) == 0;
    if (!is_png && memcmp(start, "\xff\xd8", 2) != 0)
        return td_refuse(source->ctx, "not a PNG or JPEG file: it starts with %s", td_quote(start, sizeof start).chars);
    tide_tensor *pixels = NULL;
    tide_status status = (is_png ? td_decode_png : td_decode_jpeg)(&stream, &pixels);
    return td_hand_over(source->ctx, status, pixels, "", options, contents);
}
