/*
 * safetensors: the length of a header in eight bytes, the header, and every tensor's elements with no gaps. All is
 * little-endian. The header is JSON: {"name": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}}
 */
#ifndef TD_SAFETENSORS_H
#define TD_SAFETENSORS_H

/* The longest header is the format's own. */
enum { TD_SAFETENSORS_PREFIX = 8, TD_SAFETENSORS_LONGEST_HEADER = 100000000 };

#define TD_SAFETENSORS_METADATA "__metadata__"

#endif
