/* A part of convolutions_template.h: pooling, a vector of neighbouring windows at a time, or else one by one. */

/* One channel of one image, in each operand. */
typedef struct PER_DTYPE(channel) {
    T *input, *output;
    const T *ranks;
} PER_DTYPE(channel);

/* ---- One window ---- */

/* The first of equals wins, and the last NaN, as in PyTorch. Dilation can leave a window nothing but padding. */
INLINE void PER_DTYPE(pool_maximum)(const td_pooling *p, const PER_DTYPE(channel) * at, td_span rows, td_span columns,
                                    T *output)
{
    if (rows.first >= rows.end || columns.first >= columns.end) {
        if (!p->backward)
            *output = at->ranks == at->input ? -INFINITY : 0;
        return;
    }
    T best = -INFINITY;
    int64_t row = rows.first, column = columns.first;
    for (int64_t y = rows.first; y < rows.end; y += p->down.dilation)
        for (int64_t x = columns.first; x < columns.end; x += p->across.dilation) {
            T rank = at->ranks[y * p->ranks.row + x * p->ranks.column];
            if (rank > best || rank != rank) {
                best = rank;
                row = y;
                column = x;
            }
        }
    T *taken = at->input + row * p->input.row + column * p->input.column;
    if (p->backward)
        *taken += *output;
    else
        *output = *taken;
}

INLINE void PER_DTYPE(pool_mean)(const td_pooling *p, const PER_DTYPE(channel) * at, td_span rows, td_span columns,
                                 T *output)
{
    double total = 0, count = (double)rows.counted * (double)columns.counted;
    T share = p->backward ? *output / (T)count : 0;
    for (int64_t y = rows.first; y < rows.end; y++) {
        T *line = at->input + y * p->input.row;
        for (int64_t x = columns.first; p->backward && x < columns.end; x++)
            line[x] += share;
        for (int64_t x = columns.first; !p->backward && x < columns.end; x++)
            total += line[x * p->input.column];
    }
    if (!p->backward)
        *output = (T)(total / count);
}

static void PER_DTYPE(pool_one_by_one)(const td_pooling *given, const PER_DTYPE(channel) * at, int64_t first,
                                       int64_t end)
{
    const td_pooling pooling = *given, *p = &pooling;
    for (int64_t row = first; row < end; row++) {
        td_span rows = td_pooling_span(p, &p->down, row);
        for (int64_t column = 0; column < p->across.outputs; column++) {
            T *output = at->output + row * p->output.row + column * p->output.column;
            if (p->kind == TD_POOL_MAX)
                PER_DTYPE(pool_maximum)(p, at, rows, td_pooling_span(p, &p->across, column), output);
            else
                PER_DTYPE(pool_mean)(p, at, rows, td_pooling_span(p, &p->across, column), output);
        }
    }
}

/* ---- A vector of windows ---- */

/* Reads nothing but the lanes that are inside the row. */
__attribute__((noinline)) static V PER_DTYPE(load_inside)(const T *line, int64_t first, int64_t step, int64_t width)
{
    T lanes[LANES];
    for (int64_t j = 0, x = first; j < LANES; j++, x += step)
        lanes[j] = x >= 0 && x < width ? line[x] : 0;
    return PER_DTYPE(load)(lanes);
}

INLINE V PER_DTYPE(choose)(MASK mask, V where_set, V elsewhere)
{
#if VECTOR_BYTES == 32
    return (V)_mm256_blendv_ps((__m256)elsewhere, (__m256)where_set, (__m256)mask);
#else
    return (V)blend((words)mask, (words)where_set, (words)elsewhere);
#endif
}

/* The windows of up to a vector of columns, in some rows. `taps` is their width. */
INLINE void PER_DTYPE(pool_strip)(const td_pooling *p, const PER_DTYPE(channel) * at, int64_t first, int64_t end,
                                  int64_t column, const bool maxima, const bool backward, const int64_t step,
                                  int64_t taps)
{
    const td_slide *s = &p->across;
    td_extent readable = td_extent_of(&p->ranks, p->batch, p->channels, p->down.inputs, s->inputs, sizeof(T));
    int64_t count = td_min(s->outputs - column, LANES), left = column * step - s->padding;
    int64_t right = left + taps - 1 + LANES * step;
    MASK starts = LANE_NUMBERS * (WHOLE)step + (WHOLE)left;
    V counted = {0};
    for (int64_t j = 0; !maxima && j < LANES; j++)
        counted[j] = (T)td_pooling_span(p, s, column + td_min(j, count - 1)).counted;

    for (int64_t row = first; row < end; row++) {
        td_span rows = td_pooling_span(p, &p->down, row);
        V result = (maxima ? -INFINITY : 0) - (V){0};
        MASK place = starts;
        place = (place & (place > 0)) + (WHOLE)(rows.first * s->inputs);
        for (int64_t y = rows.first; y < rows.end; y++) {
            const T *line = at->ranks + y * p->ranks.row;
            bool is_safe = PER_DTYPE(can_read)(readable, line, left, right);
#pragma GCC unroll 2
            for (int64_t tap = 0; tap < taps; tap++) {
                V value = __builtin_expect(is_safe, 1) ? PER_DTYPE(load_stepping)(line + left + tap, step)
                                                       : PER_DTYPE(load_inside)(line, left + tap, step, s->inputs);
                MASK x = starts + (WHOLE)tap, taken = (x >= 0) & (x < (WHOLE)s->inputs);
                if (maxima)
                    taken &= (value > result) | (value != value);
                result = maxima ? PER_DTYPE(choose)(taken, value, result) : result + (V)((MASK)value & taken);
                if (backward)
                    place = (MASK)PER_DTYPE(choose)(taken, (V)(x + (WHOLE)(y * s->inputs)), (V)place);
            }
        }
        T *output = at->output + row * p->output.row + column * p->output.column;
        result = maxima ? result : result / (counted * (T)rows.counted);
        if (backward)
            for (int64_t j = 0; j < count; j++)
                at->input[place[j]] += output[j * p->output.column];
        else if (count == LANES)
            PER_DTYPE(store)(output, result);
        else
            PER_DTYPE(store_start)(output, result, count, false);
    }
}

INLINE void PER_DTYPE(pool_strips)(const td_pooling *given, PER_DTYPE(channel) at, int64_t first, int64_t end,
                                   const bool maxima, const bool backward)
{
    enum { BAND = 16 }; /* rows that stay in cache while their strips go by */
    const td_pooling pooling = *given, *p = &pooling;
    for (int64_t row = first; row < end; row += BAND)
        for (int64_t column = 0, stop = td_min(row + BAND, end); column < p->across.outputs; column += LANES) {
            if (p->across.stride == 1)
                PER_DTYPE(pool_strip)(p, &at, row, stop, column, maxima, backward, 1, p->across.taps);
            else if (p->across.taps == 2)
                PER_DTYPE(pool_strip)(p, &at, row, stop, column, maxima, backward, 2, 2);
            else
                PER_DTYPE(pool_strip)(p, &at, row, stop, column, maxima, backward, 2, p->across.taps);
        }
}

static bool PER_DTYPE(suits_vectors)(const td_pooling *p)
{
    enum { MOST_ADDED = 64 }; /* a longer sum is kept in float64 */
    if (p->kind == TD_POOL_ADAPTIVE || p->across.stride > 2 || p->across.outputs < LANES / 4 || p->ranks.column != 1 ||
        p->down.dilation > 1 || p->across.dilation > 1 || p->across.taps > INT32_MAX / 2 ||
        p->down.inputs * p->across.inputs > INT32_MAX / 4)
        return false;
    if (p->kind == TD_POOL_MEAN)
        return !p->backward && p->down.taps * p->across.taps <= MOST_ADDED;
    return p->backward || memcmp(&p->ranks, &p->input, sizeof p->input) == 0;
}

static void PER_DTYPE(pool_rows)(const td_pooling *p, int64_t image, int64_t channel, int64_t first, int64_t end)
{
    PER_DTYPE(channel)
    at = {(T *)p->input.data + image * p->input.image + channel * p->input.channel,
          (T *)p->output.data + image * p->output.image + channel * p->output.channel,
          (const T *)p->ranks.data + image * p->ranks.image + channel * p->ranks.channel};
    if (!PER_DTYPE(suits_vectors)(p))
        PER_DTYPE(pool_one_by_one)(p, &at, first, end);
    else if (p->kind == TD_POOL_MEAN)
        PER_DTYPE(pool_strips)(p, at, first, end, false, false);
    else if (p->backward)
        PER_DTYPE(pool_strips)(p, at, first, end, true, true);
    else
        PER_DTYPE(pool_strips)(p, at, first, end, true, false);
}
