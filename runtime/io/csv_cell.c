/* What a cell means: a number as programs and spreadsheets write them, a missing value, or text. */
#include <math.h>
#include <string.h>

#include "core/util.h"
#include "io/csv.h"
#include "io/decimal.h"
#include "io/formats.h"

enum { GROUP = 3, MOST_DIGITS = 19, HUGE_EXPONENT = 1000000000 };

typedef struct scan {
    const char *at, *end;
    uint64_t digits; /* of no use once there are more than MOST_DIGITS */
    int64_t count;   /* of digits, without leading zeros */
    int64_t exponent;
} scan;

static bool accept(scan *s, const char *token)
{
    size_t length = strlen(token);
    bool found = (size_t)(s->end - s->at) >= length && memcmp(s->at, token, length) == 0;
    s->at += found ? length : 0;
    return found;
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Gives how many there were. */
static int64_t take_digits(scan *s)
{
    const char *start = s->at, *at = start;
    uint64_t digits = s->digits;
    while (s->count == 0 && at < s->end && *at == '0')
        at++;
    const char *first = at;
    for (; at < s->end && is_digit(*at); at++)
        digits = digits * 10 + (uint64_t)(*at - '0');
    s->count += at - first;
    s->digits = digits;
    s->at = at;
    return at - start;
}

/* Whether it is negative. */
static bool take_sign(scan *s)
{
    return !accept(s, "+") && (accept(s, "-") || accept(s, "\xe2\x88\x92")); /* U+2212, the typeset minus */
}

static bool take_exponent(scan *s)
{
    if (!accept(s, "e") && !accept(s, "E"))
        return true;
    bool negative = take_sign(s);
    const char *start = s->at;
    int64_t exponent = 0;
    for (; s->at < s->end && is_digit(*s->at); s->at++)
        exponent = td_min(exponent * 10 + (*s->at - '0'), HUGE_EXPONENT);
    s->exponent += negative ? -exponent : exponent;
    return s->at > start;
}

/* Takes the thousands that follow 1 to 3 digits, if a separator is sure to be grouping them. False if they are uneven.
 */
static bool take_groups(scan *s, td_csv_dialect dialect, td_csv_value *value)
{
    /* The last four are no-break spaces, a typeset apostrophe and a plain space. */
    static const char *const separators[] = {",", ".", "'", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x99", " "};
    for (int i = 0; i < TD_COUNT(separators) - !dialect.spaces; i++) {
        scan ahead = *s;
        char first = separators[i][0];
        if (*s->at != first || first == dialect.decimal || !accept(&ahead, separators[i]) ||
            take_digits(&ahead) != GROUP)
            continue;
        bool is_mark = first == ',' || first == '.';
        if (is_mark && !dialect.decimal && (ahead.at == ahead.end || (*ahead.at != ',' && *ahead.at != '.'))) {
            value->doubtful = ahead.at == ahead.end;
            return true;
        }
        value->mark = !is_mark ? 0 : first == ',' ? '.' : ',';
        value->grouped = is_mark;
        for (*s = ahead; accept(s, separators[i]);)
            if (take_digits(s) != GROUP)
                return false;
        return true;
    }
    return true;
}

/* Whole numbers are found from the digits, since a double would lose some past 2^53. */
static void find_integer(const scan *s, bool negative, td_csv_value *value)
{
    uint64_t digits = s->digits;
    int64_t exponent = digits == 0 ? 0 : s->exponent;
    for (; exponent < 0 && digits % 10 == 0; exponent++)
        digits /= 10;
    for (; exponent > 0 && digits <= UINT64_MAX / 10; exponent--)
        digits *= 10;
    value->is_integer = exponent == 0 && digits <= (uint64_t)INT64_MAX + negative;
    value->integer = (int64_t)(negative ? -digits : digits);
}

/* For more digits than a scan holds. Zeros at their end may yet leave few enough. */
static void convert_long(scan s, const char *start, const char *end, bool negative, td_csv_value *value)
{
    value->real = td_long_decimal_value(start, end, s.exponent);
    for (; s.count > MOST_DIGITS && (end[-1] == '0' || !is_digit(end[-1])); end--) {
        s.count -= end[-1] == '0';
        s.exponent += end[-1] == '0';
    }
    for (s.digits = 0; start < end; start++)
        s.digits = is_digit(*start) ? s.digits * 10 + (uint64_t)(*start - '0') : s.digits;
    if (s.count <= MOST_DIGITS)
        find_integer(&s, negative, value);
}

static bool read_number(scan s, bool negative, td_csv_dialect dialect, td_csv_value *value)
{
    const char *start = s.at;
    int64_t whole = take_digits(&s), places = 0;
    bool may_group = whole >= 1 && whole <= GROUP && *start != '0' && s.end - s.at > GROUP;
    /* The usual number, with more places than a group has, need not be tried as one. */
    bool is_usual = s.end - s.at > GROUP + 1 && (*s.at == '.' || *s.at == ',') && is_digit(s.at[GROUP + 1]);
    if (may_group && !is_usual && !take_groups(&s, dialect, value))
        return false;
    char mark = s.at < s.end && (*s.at == '.' || *s.at == ',') ? *s.at : 0;
    if (mark) {
        s.at++;
        s.exponent = -(places = take_digits(&s));
        if ((dialect.decimal && mark != dialect.decimal) || (mark == ',' && places == 0))
            return false;
        value->mark = mark;
    }
    const char *end = s.at;
    if (whole + places == 0 || !take_exponent(&s) || s.at != s.end)
        return false;
    if (s.count > MOST_DIGITS) {
        convert_long(s, start, end, negative, value);
    } else {
        value->real = td_decimal_value(s.digits, s.exponent);
        find_integer(&s, negative, value);
    }
    value->real = negative ? -value->real : value->real;
    return true;
}

static bool is_word(scan s, const char *word)
{
    size_t length = (size_t)(s.end - s.at);
    return strlen(word) == length && td_ends_with(s.at, length, word);
}

td_csv_value td_csv_read_cell(td_csv_cell cell, td_csv_dialect dialect)
{
    static const char *const missing[] = {"", "na", "n/a", "#n/a", "#na", "<na>", "null", "none"};
    scan all = {.at = cell.text, .end = cell.text + cell.length}, rest = all;
    bool negative = take_sign(&rest);
    td_csv_value value = {.kind = TD_CSV_NUMBER};
    if (read_number(rest, negative, dialect, &value))
        return value;
    if (is_word(rest, "inf") || is_word(rest, "infinity"))
        return (td_csv_value){TD_CSV_NUMBER, .real = negative ? -HUGE_VAL : HUGE_VAL};
    bool truth = is_word(all, "true"), is_missing = is_word(rest, "nan");
    if (dialect.truths && (truth || is_word(all, "false")))
        return (td_csv_value){TD_CSV_NUMBER, truth, .is_integer = true, .integer = truth};
    for (int i = 0; i < TD_COUNT(missing); i++)
        is_missing |= is_word(all, missing[i]);
    return (td_csv_value){is_missing ? TD_CSV_MISSING : TD_CSV_TEXT, .real = NAN};
}

static bool is_wide_digit(const char *at)
{
    return memcmp(at, "\xef\xbc\x90", 3) >= 0 && memcmp(at, "\xef\xbc\x99", 3) <= 0;
}

bool td_csv_is_spoiled(td_csv_cell cell)
{
    const char *end = cell.text + cell.length;
    if (cell.length < 3)
        return false;
    if (cell.text[0] == '#')
        return (end[-1] == '!' || end[-1] == '?') && !memchr(cell.text, ' ', cell.length);
    return is_wide_digit(cell.text) && is_wide_digit(end - 3);
}
