/* The 2-d copy for elements of DTYPE bits. */
#define T PER_DTYPE(element)
#define SIDE (128 / DTYPE)

typedef PASTE(uint, DTYPE, _t) __attribute__((may_alias)) T;
typedef PASTE(uint, DTYPE, _t) PER_DTYPE(line) __attribute__((vector_size(16)));

static void PER_DTYPE(one_by_one)(td_plane p)
{
    /* The longer side goes inside. */
    if (p.columns < 8 && p.rows > p.columns)
        p = (td_plane){p.to, p.from, p.columns, p.rows, p.to_column, p.to_row, p.from_column, p.from_row};
    for (int64_t r = 0; r < p.rows; r++) {
        T *to = (T *)p.to + r * p.to_row;
        const T *from = (const T *)p.from + r * p.from_row;
#pragma GCC unroll 4
        for (int64_t c = 0; c < p.columns; c++)
            to[c * p.to_column] = from[c * p.from_column];
    }
}

/* Transposes a square of one 16-byte vector a side: zipping the halves log2(SIDE) times does it. */
INLINE void PER_DTYPE(transpose_square)(T *to, int64_t to_row, const T *from, int64_t from_row)
{
    PER_DTYPE(line) lines[SIDE], zipped[SIDE];
    UNROLL
    for (int64_t i = 0; i < SIDE; i++)
        memcpy(&lines[i], from + i * from_row, 16);
    UNROLL
    for (int round = 1; round < SIDE; round *= 2) {
        UNROLL
        for (size_t i = 0; i < SIDE / 2; i++) {
            zipped[2 * i] = SHUFFLE(PER_DTYPE(line), lines[i], lines[i + SIDE / 2], ZIP(0, SIDE));
            zipped[2 * i + 1] = SHUFFLE(PER_DTYPE(line), lines[i], lines[i + SIDE / 2], ZIP(SIDE / 2, SIDE));
        }
        UNROLL
        for (int i = 0; i < SIDE; i++)
            lines[i] = zipped[i];
    }
    UNROLL
    for (int64_t i = 0; i < SIDE; i++)
        memcpy(to + i * to_row, &lines[i], 16);
}

/* The source is contiguous down the columns. At an edge the last square overlaps the one before. */
static void PER_DTYPE(transpose)(td_plane p)
{
    enum { BAND = TD_CACHE_LINE / sizeof(T) }; /* columns at a time, so that whole lines are written */
    for (int64_t band = 0; band < p.columns; band += BAND)
        for (int64_t r = 0; r < p.rows; r += SIDE)
            for (int64_t c = band; c < td_min(band + BAND, p.columns); c += SIDE) {
                int64_t row = td_min(r, p.rows - SIDE), column = td_min(c, p.columns - SIDE);
                PER_DTYPE(transpose_square)
                ((T *)p.to + row * p.to_row + column, p.to_row, (const T *)p.from + column * p.from_column + row,
                 p.from_column);
            }
}

/* Records of `width` fields to one row per field. With a constant width these vectorise by shuffles. */
INLINE void PER_DTYPE(split)(td_plane p, const int64_t width)
{
    TD_SIMD
    for (int64_t c = 0; c < p.columns; c++)
        UNROLL
    for (int64_t r = 0; r < width; r++)
        ((T *)p.to)[r * p.to_row + c] = ((const T *)p.from)[c * width + r];
}

/* One row per field to records; a column stride of 0 repeats one row. */
INLINE void PER_DTYPE(weave)(td_plane p, const int64_t width, int64_t from_column)
{
    TD_SIMD
    for (int64_t r = 0; r < p.rows; r++)
        UNROLL
    for (int64_t c = 0; c < width; c++)
        ((T *)p.to)[r * width + c] = ((const T *)p.from)[c * from_column + r];
}

INLINE bool PER_DTYPE(narrow)(td_plane p, const int64_t width)
{
    if (p.rows == width && p.from_column == width)
        PER_DTYPE(split)(p, width);
    else if (p.columns == width && p.to_row == width && p.from_column == 0)
        PER_DTYPE(weave)(p, width, 0);
    else if (p.columns == width && p.to_row == width)
        PER_DTYPE(weave)(p, width, p.from_column);
    else
        return false;
    return true;
}

/* Copies or fills rows of at least `bytes`, that many at a time. A row's last piece overlaps the one before. */
INLINE void PER_DTYPE(in_pieces)(td_plane p, const size_t bytes, const bool fill)
{
    typedef PASTE(uint, DTYPE, _t) vector __attribute__((vector_size(VECTOR_BYTES)));
    size_t last = (size_t)p.columns * sizeof(T) - bytes;
    for (int64_t r = 0; r < p.rows; r++) {
        char *to = (char *)((T *)p.to + r * p.to_row);
        const T *from = (const T *)p.from + r * p.from_row;
        vector repeated = (vector){0} + (PASTE(uint, DTYPE, _t)) * from;
#pragma GCC unroll 2
        for (size_t done = 0; done < last; done += bytes)
            memcpy(to + done, fill ? (const char *)&repeated : (const char *)from + done, bytes);
        memcpy(to + last, fill ? (const char *)&repeated : (const char *)from + last, bytes);
    }
}

INLINE bool PER_DTYPE(whole_rows)(td_plane p, const bool fill)
{
    size_t bytes = (size_t)p.columns * sizeof(T);
    if (bytes >= VECTOR_BYTES)
        PER_DTYPE(in_pieces)(p, VECTOR_BYTES, fill);
    else if (bytes >= 16)
        PER_DTYPE(in_pieces)(p, 16, fill);
    else if (bytes >= 8)
        PER_DTYPE(in_pieces)(p, 8, fill);
    return bytes >= 8;
}

/* With a constant step, too, a copy vectorises by shuffles. */
INLINE bool PER_DTYPE(stepping)(td_plane p, const int64_t step)
{
    for (int64_t r = 0; p.from_column == step && r < p.rows; r++) {
        T *restrict to = (T *)p.to + r * p.to_row;
        const T *restrict from = (const T *)p.from + r * p.from_row;
        TD_SIMD
        for (int64_t c = 0; c < p.columns; c++)
            to[c] = from[step * c];
    }
    return p.from_column == step;
}

static void PER_DTYPE(plane)(const td_plane *plane)
{
    td_plane p = *plane;
    if (p.to_column != 1 && p.to_row == 1 && p.rows > 1)
        p = (td_plane){p.to, p.from, p.columns, p.rows, p.to_column, 1, p.from_column, p.from_row};
    bool contiguous = p.to_column == 1, crosswise = contiguous && p.from_row == 1 && p.from_column != 1;
    if (crosswise && (PER_DTYPE(narrow)(p, 2) || PER_DTYPE(narrow)(p, 3) || PER_DTYPE(narrow)(p, 4)))
        return;
    if (contiguous && p.from_column == 0 && PER_DTYPE(whole_rows)(p, true))
        return;
    if (contiguous && p.from_column == 1 && PER_DTYPE(whole_rows)(p, false))
        return;
    if (contiguous && p.columns >= 16 &&
        (PER_DTYPE(stepping)(p, 2) || PER_DTYPE(stepping)(p, 3) || PER_DTYPE(stepping)(p, -1)))
        return;
    if (crosswise && p.rows >= SIDE && p.columns >= SIDE)
        PER_DTYPE(transpose)(p);
    else
        PER_DTYPE(one_by_one)(p);
}

#undef T
#undef SIDE
#undef DTYPE
#undef ZIP
