#include "io/message.h"

#include <stdio.h>

#include "core/context.h"

enum { LONGEST_QUOTE = 80, LONGEST_PLACE = 700 };

/* The length of the UTF-8 character that starts a text of `length` > 0 bytes, or 0 if it is not one. */
static size_t utf8_length(const char *text, size_t length)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    uint32_t code = (unsigned char)text[0];
    size_t size = code < 0x80 ? 1 : code < 0xc0 ? 0 : code < 0xe0 ? 2 : code < 0xf0 ? 3 : code < 0xf8 ? 4 : 0;
    if (size < 2 || size > length)
        return size == 1;
    code &= 0x7fu >> size;
    for (size_t i = 1; i < size; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (uint32_t)(text[i] & 0x3f);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= least[size] && code <= 0x10ffff && !surrogate ? size : 0;
}

td_text td_quote(const char *text, size_t length)
{
    td_text quoted = {"'"};
    size_t read = 0, written = 1;
    while (read < length && written <= LONGEST_QUOTE) {
        const unsigned char *at = (const unsigned char *)text + read;
        size_t size = utf8_length(text + read, length - read);
        bool control = at[0] < ' ' || at[0] == 0x7f || (size == 2 && at[0] == 0xc2 && at[1] < 0xa0);
        if (size == 0 || control) {
            written += (size_t)snprintf(quoted.chars + written, sizeof "\\x00", "\\x%02x", at[0]);
            read++;
        } else {
            memcpy(quoted.chars + written, at, size);
            written += size;
            read += size;
        }
    }
    (void)snprintf(quoted.chars + written, sizeof "...'", "%s'", read < length ? "..." : "");
    return quoted;
}

tide_status td_require_utf8(tide_context *ctx, const char *text)
{
    for (size_t at = 0, size, length = strlen(text); at < length; at += size) {
        size = utf8_length(text + at, length - at);
        if (size == 0)
            return td_fail(ctx, TIDE_BAD_ARGUMENT, "%s is not UTF-8 text", td_quote(text, length).chars);
    }
    return TIDE_OK;
}

void td_prefix_error(tide_context *ctx, const char *place)
{
    char cause[sizeof ctx->error];
    memcpy(cause, ctx->error, sizeof cause);
    /* The end of a long path says the most, and the cause must still fit. */
    size_t length = strlen(place), cut = length > LONGEST_PLACE ? length - LONGEST_PLACE : 0;
    td_set_error(ctx, "%s%s: %s", cut > 0 ? "..." : "", place + cut, cause);
}
