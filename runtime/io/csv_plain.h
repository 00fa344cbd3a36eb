/* The quick way through a cell that is a few digits with one mark or none, as nearly all are. It is here to be inlined.
 */
#ifndef TD_CSV_PLAIN_H
#define TD_CSV_PLAIN_H

#include "io/csv.h"
#include "io/decimal.h"

/* A record ends with a line break or a zero byte, so this needs no bound. */
static inline const char *td_csv_take_digits(const char *at, uint64_t *digits)
{
    for (; *at >= '0' && *at <= '9'; at++)
        *digits = *digits * 10 + (uint64_t)(*at - '0');
    return at;
}

/* Does what td_csv_next_cell() and td_csv_read_cell() would, or gives false having done nothing. With `for_integers` it
 * leaves numbers with a mark to them, as it does not find out whether those are whole. */
static inline bool td_csv_take_plain(td_csv_record *record, char decimal, bool for_integers, td_csv_cell *cell,
                                     td_csv_value *value)
{
    enum { GROUP = 3, MOST_DIGITS = 18 };
    bool negative = *record->at == '-';
    uint64_t digits = 0;
    const char *start = record->at + negative, *point = td_csv_take_digits(start, &digits), *end = point;
    char mark = *point;
    bool has_mark =
        !for_integers && mark != record->delimiter && (decimal ? mark == decimal : mark == '.' || mark == ',');
    if (has_mark)
        end = td_csv_take_digits(point + 1, &digits);
    int64_t whole = point - start, places = end - point - has_mark;
    bool is_last = end == record->end;
    if (whole == 0 || places < has_mark || whole + places > MOST_DIGITS ||
        (!is_last && (*end != record->delimiter || *end == ' ')))
        return false;
    double real = td_decimal_value(digits, -places);
    *value = (td_csv_value){.kind = TD_CSV_NUMBER,
                            .real = negative ? -real : real,
                            .is_integer = !has_mark,
                            .integer = negative ? -(int64_t)digits : (int64_t)digits,
                            .mark = has_mark ? mark : 0,
                            .doubtful = places == GROUP && !decimal && whole <= GROUP && *start != '0'};
    *cell = (td_csv_cell){record->at, (size_t)(end - record->at), false};
    record->at = is_last ? NULL : end + 1;
    return true;
}

#endif
