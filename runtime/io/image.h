/* Images, which load as [height, width, channels] of uint8. */
#ifndef TD_IMAGE_H
#define TD_IMAGE_H

#include "core/tensor.h"
#include "io/source.h"

/* Each sets `*pixels` as soon as it has made them, and the caller releases them also after a failure. */
tide_status td_decode_png(td_stream *stream, tide_tensor **pixels);
tide_status td_decode_jpeg(td_stream *stream, tide_tensor **pixels);

/* Refuses an image that is too large, or whose pixels need more than the file has even when packed as tightly as its
 * format allows. */
tide_status td_check_image(const td_source *source, int64_t height, int64_t width, double least_bytes);

#endif
