/*
 * CSV and TSV. csv_records.c cuts a file into records and cells, csv_cell.c says what a cell means, csv_layout.c finds
 * the delimiter, the header and the width from the first records, csv_columns.c picks columns, and csv_read.c fills
 * the tensor.
 */
#ifndef TD_CSV_H
#define TD_CSV_H

#include "io/buffer.h"
#include "io/source.h"

/* Fails unless the character is 0 or could stand between numbers. */
tide_status td_check_delimiter(tide_context *ctx, char delimiter);

/* ---- Records ---- */

typedef struct td_csv_file {
    td_stream stream;
    int64_t text_start; /* after any byte order mark */
    bool is_utf16, is_big_endian;
    td_buffer text, raw; /* a window on the file, as UTF-8 with a zero byte after it; and UTF-16 on its way there */
    size_t next;         /* in the window */
    int64_t line;        /* of `next` */
    char delimiter;      /* a space stands for any run of spaces and tabs */
} td_csv_file;

/* One row: a line, or more if a quoted cell has line breaks. It is valid until the next is read. */
typedef struct td_csv_record {
    const char *at, *end; /* `at` moves from cell to cell, and is NULL after the last */
    int64_t line;
    char delimiter;
} td_csv_record;

/* Without its padding and its outer quotes. Inner quotes are still doubled. */
typedef struct td_csv_cell {
    const char *text;
    size_t length;
    bool quoted;
} td_csv_cell;

/* It must be closed, also after a failure. */
tide_status td_csv_open(const td_source *source, td_csv_file *file);
void td_csv_close(td_csv_file *file);
/* Goes back to the first line, to read with a delimiter. */
void td_csv_rewind(td_csv_file *file, char delimiter);
/* Gives the next record that has something in it; at the end of the file, one whose `at` is NULL. */
tide_status td_csv_next_record(td_csv_file *file, td_csv_record *record);
/* False when the record has no more cells. */
bool td_csv_next_cell(td_csv_record *record, td_csv_cell *cell);

/* ---- Cells ---- */

typedef enum td_csv_kind { TD_CSV_TEXT, TD_CSV_MISSING, TD_CSV_NUMBER } td_csv_kind;

typedef struct td_csv_value {
    td_csv_kind kind;
    double real;
    bool is_integer; /* whether it is exactly `integer` */
    int64_t integer;
    char mark;     /* the decimal mark that its form implies, or 0 */
    bool doubtful; /* as in 1,234: the mark could as well be grouping thousands */
    bool grouped;  /* as in 1,234.5: the other mark is sure to be */
} td_csv_value;

typedef struct td_csv_dialect {
    char decimal; /* or 0 for either */
    bool spaces;  /* whether a plain space may group digits */
    bool truths;  /* whether true and false are numbers */
} td_csv_dialect;

td_csv_value td_csv_read_cell(td_csv_cell cell, td_csv_dialect dialect);
/* Whether a cell is text that was meant as a value: a spreadsheet's #DIV/0! or #NAME?, or full-width digits. */
bool td_csv_is_spoiled(td_csv_cell cell);

/* ---- Layout ---- */

typedef struct td_csv_layout {
    char delimiter;
    td_csv_dialect dialect;
    int64_t titles; /* records to skip */
    bool has_header;
    int64_t width;   /* cells in a row, with any index; without a header, with any that are empty in every row */
    int64_t index;   /* how many columns at the left have no name */
    bool bare_index; /* the header has no cell for the index, as R writes it */
} td_csv_layout;

/* `usual` is the delimiter that the file's ending suggests. */
tide_status td_csv_find_layout(td_csv_file *file, const tide_load_options *options, char usual, td_csv_layout *layout);

/* ---- Columns ---- */

/* That a cell of each row goes to a column of the result. */
typedef struct td_csv_pick {
    int64_t cell, column;
} td_csv_pick;

/* Lists the td_csv_picks in the order of their cells, and adds their names if there is a header. */
tide_status td_csv_pick_columns(tide_context *ctx, const td_csv_layout *layout, td_csv_record header,
                                const tide_load_options *options, td_buffer *picks, tide_contents *contents);

#endif
