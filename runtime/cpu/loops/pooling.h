/* A part of convolutions_template.h: pooling, a vector of neighbouring windows at a time, or else one by one. */

/* One channel of one image, in each operand. */
typedef struct PER_DTYPE(channel) {
    T *input, *output;
    const T *ranks;
    const tide_context *ctx;
} PER_DTYPE(channel);

/* ---- One window ---- */

/* Counts down the taps until the next question, since a window on a broadcast image may be of any size. */
INLINE bool PER_DTYPE(may_tap)(const PER_DTYPE(channel) * at, int64_t *left, int64_t taps)
{
    if (__builtin_expect((*left -= taps) > 0, true))
        return true;
    *left = td_carry_on(at->ctx) ? TD_TAPS_IN_STRETCH : 0;
    return *left > 0;
}

/* The first of equals wins, and the last NaN, as in PyTorch. Dilation can leave a window nothing but padding. */
INLINE void PER_DTYPE(pool_maximum)(const td_pooling *p, const PER_DTYPE(channel) * at, td_span rows, td_span columns,
                                    T *output, int64_t *left)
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
            if (!PER_DTYPE(may_tap)(at, left, 1))
                return;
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
                                 T *output, int64_t *left)
{
    double total = 0, count = (double)rows.counted * (double)columns.counted;
    T share = p->backward ? *output / (T)count : 0;
    int64_t width = p->backward ? columns.end - columns.first : 0;
    for (int64_t y = rows.first; y < rows.end && PER_DTYPE(may_tap)(at, left, width); y++) {
        T *line = at->input + y * p->input.row;
        for (int64_t x = columns.first; p->backward && x < columns.end; x++)
            line[x] += share;
        for (int64_t x = columns.first; !p->backward && x < columns.end && PER_DTYPE(may_tap)(at, left, 1); x++)
            total += line[x * p->input.column];
    }
    if (!p->backward)
        *output = (T)(total / count);
}

static void PER_DTYPE(pool_one_by_one)(const td_pooling *given, const PER_DTYPE(channel) * at, int64_t first,
                                       int64_t end)
{
    const td_pooling pooling = *given, *p = &pooling;
    int64_t left = TD_TAPS_IN_STRETCH;
    for (int64_t row = first; row < end && left > 0; row++) {
        td_span rows = td_pooling_span(p, &p->down, row);
        for (int64_t column = 0; column < p->across.outputs && left > 0; column++) {
            T *output = at->output + row * p->output.row + column * p->output.column;
            if (p->kind == TD_POOL_MAX)
                PER_DTYPE(pool_maximum)(p, at, rows, td_pooling_span(p, &p->across, column), output, &left);
            else
                PER_DTYPE(pool_mean)(p, at, rows, td_pooling_span(p, &p->across, column), output, &left);
        }
    }
}

/* ---- A vector of windows ---- */

/* Up to a vector of neighbouring columns of the output. */
typedef struct PER_DTYPE(strip) {
    int64_t column, count;
    int64_t left; /* the first window's first column, which may be padding */
    MASK starts;  /* the same for each window */
    V counted;    /* for means */
} PER_DTYPE(strip);

/* Reads nothing but the lanes that are inside the row. */
__attribute__((noinline)) static V PER_DTYPE(load_inside)(const T *line, int64_t first, int64_t step, int64_t width)
{
    T lanes[LANES];
    for (int64_t j = 0, x = first; j < LANES; j++, x += step)
        lanes[j] = x >= 0 && x < width ? line[x] : 0;
    return PER_DTYPE(load)(lanes);
}

__attribute__((noinline)) static V PER_DTYPE(load_apart)(const T *from, int64_t stride, int64_t count)
{
    T lanes[LANES] = {0};
    for (int64_t j = 0; j < count; j++)
        lanes[j] = from[j * stride];
    return PER_DTYPE(load)(lanes);
}

/* Gives the windows' maxima or sums, and puts where each maximum lies in `*place`. A `step` of 0 is the stride, where
 * whole vectors would reach outside the tensor. */
INLINE V PER_DTYPE(scan_windows)(const td_pooling *p, const T *ranks, const PER_DTYPE(strip) * s, td_span rows,
                                 MASK *place, const bool maxima, const int64_t step, int64_t taps)
{
    int64_t width = p->across.inputs;
    V result = (maxima ? -INFINITY : 0) - (V){0};
    *place = (s->starts & (s->starts > 0)) + (WHOLE)(rows.first * width);
    for (int64_t y = rows.first; y < rows.end; y++) {
        const T *line = ranks + y * p->ranks.row;
#pragma GCC unroll 3
        for (int64_t tap = 0; tap < taps; tap++) {
            V value = step > 0 ? PER_DTYPE(load_stepping)(line + s->left + tap, step)
                               : PER_DTYPE(load_inside)(line, s->left + tap, p->across.stride, width);
            MASK x = s->starts + (WHOLE)tap, taken = (x >= 0) & (x < (WHOLE)width);
            if (maxima)
                taken &= (value > result) | (value != value); /* NOLINT(misc-redundant-expression) */
            result = maxima ? PER_DTYPE(choose)(taken, value, result) : result + (V)((MASK)value & taken);
            *place = (MASK)PER_DTYPE(choose)(taken, (V)(x + (WHOLE)(y * width)), (V)*place);
        }
    }
    return result;
}

INLINE void PER_DTYPE(store_some)(T *to, V v, int64_t count)
{
    if (count >= LANES)
        PER_DTYPE(store)(to, v);
    else if (count > 0)
        PER_DTYPE(store_start)(to, v, count, false);
}

/* Whether the windows are two wide and do not overlap, so that going backward whole vectors can be written. */
INLINE bool PER_DTYPE(are_pairs)(const td_pooling *p)
{
    return p->across.taps == 2 && p->across.stride == 2 && p->across.padding == 0 && p->down.taps <= p->down.stride;
}

INLINE void PER_DTYPE(hand_to_pairs)(const td_pooling *p, T *input, const PER_DTYPE(strip) * s, td_span rows,
                                     MASK place, V shares, const bool maxima)
{
    int64_t width = p->across.inputs, count = td_min(2 * s->count, width - s->left);
    V halves[2] = {SHUFFLE(MASK, shares, shares, PER_DTYPE(TWICE)(0)),
                   SHUFFLE(MASK, shares, shares, PER_DTYPE(TWICE)(LANES / 2))};
    MASK places[2] = {SHUFFLE(MASK, place, place, PER_DTYPE(TWICE)(0)),
                      SHUFFLE(MASK, place, place, PER_DTYPE(TWICE)(LANES / 2))};
    for (int64_t y = rows.first; y < rows.end; y++) {
        UNROLL
        for (int half = 0; half < 2; half++) {
            int64_t first = y * width + s->left + half * LANES;
            V values = maxima ? (V)((MASK)halves[half] & (places[half] == LANE_NUMBERS + (WHOLE)first)) : halves[half];
            PER_DTYPE(store_some)(input + first, values, count - half * LANES);
        }
    }
}

INLINE void PER_DTYPE(hand_back)(const td_pooling *p, T *input, const PER_DTYPE(strip) * s, td_span rows, MASK place,
                                 V shares, const bool maxima, int64_t taps)
{
    int64_t width = p->across.inputs, stride = p->across.stride;
    if (taps == 2 && PER_DTYPE(are_pairs)(p)) {
        PER_DTYPE(hand_to_pairs)(p, input, s, rows, place, shares, maxima);
        return;
    }
    for (int64_t j = 0; maxima && j < s->count; j++)
        input[place[j]] += shares[j];
    for (int64_t tap = 0; !maxima && tap < taps; tap++) {
        int64_t x = s->left + tap, first = x < 0 ? (stride - 1 - x) >> (stride - 1) : 0;
        int64_t end = td_min(s->count, (width - x + stride - 1) >> (stride - 1));
        for (int64_t y = rows.first; y < rows.end; y++) {
            T *line = input + y * width;
            if (stride == 1 && end - first == LANES)
                PER_DTYPE(store)(line + x, PER_DTYPE(load)(line + x) + shares);
            else
                for (int64_t j = first; j < end; j++)
                    line[x + j * stride] += shares[j];
        }
    }
}

INLINE void PER_DTYPE(pool_strip)(const td_pooling *given, PER_DTYPE(channel) at, const PER_DTYPE(strip) * strip,
                                  int64_t first, int64_t end, const bool maxima, const bool backward,
                                  const int64_t step, int64_t taps)
{
    const PER_DTYPE(strip) s = *strip;
    td_pooling pooling = *given, *p = &pooling;
    p->kind = maxima ? TD_POOL_MAX : TD_POOL_MEAN; /* these are known, and the compiler may as well be told */
    p->down.dilation = 1;
    for (int64_t row = first; row < end; row++) {
        td_span rows = td_pooling_span(p, &p->down, row);
        T *output = at.output + row * p->output.row + s.column * p->output.column;
        MASK place = {0};
        V values =
            maxima || !backward ? PER_DTYPE(scan_windows)(p, at.ranks, &s, rows, &place, maxima, step, taps) : (V){0};
        if (backward)
            values = p->output.column == 1 ? (V)load_start(output, (size_t)s.count * sizeof(T))
                                           : PER_DTYPE(load_apart)(output, p->output.column, s.count);
        values = maxima ? values : values / (s.counted * (T)rows.counted);
        if (backward)
            PER_DTYPE(hand_back)(p, at.input, &s, rows, place, values, maxima, taps);
        else
            PER_DTYPE(store_some)(output, values, s.count);
    }
}

INLINE void PER_DTYPE(pool_strips)(const td_pooling *p, PER_DTYPE(channel) at, int64_t first, int64_t end,
                                   const bool maxima, const bool backward)
{
    enum { BAND = 32 }; /* rows that stay in cache while their strips go by */
    const td_slide *across = &p->across;
    td_extent readable = td_extent_of(&p->ranks, p->batch, p->channels, p->down.inputs, across->inputs, sizeof(T));
    for (int64_t row = first; row < end; row += BAND) {
        int64_t stop = td_min(row + BAND, end), top = td_pooling_span(p, &p->down, row).first * p->ranks.row;
        int64_t bottom = (td_pooling_span(p, &p->down, stop - 1).end - 1) * p->ranks.row;
        for (int64_t column = 0; column < across->outputs; column += LANES) {
            int64_t left = column * across->stride - across->padding, taps = across->taps;
            PER_DTYPE(strip)
            s = {column,
                 td_min(across->outputs - column, LANES),
                 left,
                 LANE_NUMBERS * (WHOLE)across->stride + (WHOLE)left,
                 {0}};
            for (int64_t j = 0; !maxima && j < LANES; j++)
                s.counted[j] = (T)td_pooling_span(p, across, column + td_min(j, s.count - 1)).counted;
            if (!PER_DTYPE(can_read)(readable, at.ranks, top + left, bottom + left + taps + LANES * across->stride))
                PER_DTYPE(pool_strip)(p, at, &s, row, stop, maxima, backward, 0, taps);
            else if (across->stride == 1)
                PER_DTYPE(pool_strip)(p, at, &s, row, stop, maxima, backward, 1, taps);
            else if (taps == 2)
                PER_DTYPE(pool_strip)(p, at, &s, row, stop, maxima, backward, 2, 2);
            else if (taps == 3 && maxima)
                PER_DTYPE(pool_strip)(p, at, &s, row, stop, maxima, backward, 2, 3);
            else
                PER_DTYPE(pool_strip)(p, at, &s, row, stop, maxima, backward, 2, taps);
        }
    }
}

static bool PER_DTYPE(suits_vectors)(const td_pooling *p)
{
    enum { MOST_ADDED = 64 }; /* a longer sum is kept in float64 */
    if (p->kind == TD_POOL_ADAPTIVE || p->across.stride > 2 || p->across.outputs < LANES / 4 || p->ranks.column != 1 ||
        p->down.dilation > 1 || p->across.dilation > 1 || p->across.taps > p->across.inputs + LANES ||
        p->down.inputs * p->across.inputs > INT32_MAX / 4 || p->down.taps > TD_TAPS_IN_STRETCH / p->across.taps)
        return false;
    if (p->kind == TD_POOL_MEAN)
        return p->down.taps * p->across.taps <= MOST_ADDED;
    return p->backward || memcmp(&p->ranks, &p->input, sizeof p->input) == 0;
}

static void PER_DTYPE(pool_rows)(const tide_context *ctx, const td_pooling *p, int64_t image, int64_t channel,
                                 int64_t first, int64_t end)
{
    PER_DTYPE(channel)
    at = {(T *)p->input.data + image * p->input.image + channel * p->input.channel,
          (T *)p->output.data + image * p->output.image + channel * p->output.channel,
          (const T *)p->ranks.data + image * p->ranks.image + channel * p->ranks.channel, ctx};
    bool by_vectors = PER_DTYPE(suits_vectors)(p);
    bool writes_all = by_vectors && PER_DTYPE(are_pairs)(p) && 2 * p->across.outputs >= p->across.inputs &&
                      p->down.taps == p->down.stride &&
                      p->down.outputs * p->down.taps - p->down.padding >= p->down.inputs;
    if (p->backward && !writes_all)
        memset(at.input, 0, (size_t)(p->down.inputs * p->across.inputs) * sizeof(T));
    if (!by_vectors)
        PER_DTYPE(pool_one_by_one)(p, &at, first, end);
    else if (p->kind == TD_POOL_MEAN && p->backward)
        PER_DTYPE(pool_strips)(p, at, first, end, false, true);
    else if (p->kind == TD_POOL_MEAN)
        PER_DTYPE(pool_strips)(p, at, first, end, false, false);
    else if (p->backward)
        PER_DTYPE(pool_strips)(p, at, first, end, true, true);
    else
        PER_DTYPE(pool_strips)(p, at, first, end, true, false);
}
