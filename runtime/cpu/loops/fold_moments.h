/* The loops of the moments fold for one float dtype. A centre moves each time its count has grown eightfold. */
#ifndef TD_FOLD_MOMENTS_SHARED
#define TD_FOLD_MOMENTS_SHARED

enum { SQUARES, SUM, CENTRE, COUNT, MOMENTS_FIELDS };

#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
#define MULTIPLY_ADD(a, b, c) fma(a, b, c)
#else
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#endif

INLINE td_moments get_moments(td_lanes lanes, size_t i)
{
    return (td_moments){FIELD(double, lanes, SQUARES)[i], FIELD(double, lanes, SUM)[i], FIELD(double, lanes, CENTRE)[i],
                        FIELD(double, lanes, COUNT)[i]};
}

INLINE void set_moments(td_lanes lanes, size_t i, td_moments m)
{
    FIELD(double, lanes, SQUARES)[i] = m.squares;
    FIELD(double, lanes, SUM)[i] = m.sum;
    FIELD(double, lanes, CENTRE)[i] = m.centre;
    FIELD(double, lanes, COUNT)[i] = m.count;
}

INLINE double sum_of_four(const doubles four[4])
{
    doubles one = (four[0] + four[1]) + (four[2] + four[3]);
    UNROLL
    for (size_t half = VECTOR_BYTES / 2; half >= sizeof(double); half /= 2)
        one += (doubles)bring_down((words)one, half);
    return one[0];
}

/* How many more elements a lane takes before its centre moves; the first move comes at `first`. */
INLINE size_t until_move(double count, double first)
{
    while (first <= count)
        first *= 8;
    return (size_t)(first - count);
}

INLINE void move_centre(td_lanes lanes, size_t i)
{
    set_moments(lanes, i, td_move_centre(get_moments(lanes, i)));
}

static void move_centres(td_lanes lanes, size_t count)
{
    TD_SIMD
    for (size_t i = 0; i < count; i++)
        move_centre(lanes, i);
}

/* A lane's centre, which for an empty lane becomes its first element. */
INLINE double centre_for(td_lanes lanes, size_t i, double first)
{
    double *centre = &FIELD(double, lanes, CENTRE)[i];
    return *centre = td_centre_for(*centre, FIELD(double, lanes, COUNT)[i], first * TD_SHRINK);
}

static void start_moments(td_lanes lanes, size_t count, int64_t position)
{
    (void)position;
    for (size_t field = 0; field < MOMENTS_FIELDS; field++)
        for (size_t i = 0; i < count; i++)
            FIELD(double, lanes, field)[i] = 0;
}

/* These two are functions because a struct declared in a loop's body keeps it from vectorising. */
INLINE void merge_lane(td_lanes into, td_lanes from, size_t i)
{
    set_moments(into, i, td_move_centre(td_merge_moments(get_moments(into, i), get_moments(from, i))));
}

INLINE void finish_lane(td_lanes lanes, size_t i)
{
    td_moments m = get_moments(lanes, i);
    FIELD(double, lanes, 0)[i] = td_spread_of(m);
    FIELD(double, lanes, 1)[i] = td_mean_of(m);
}

static void merge_moments(td_lanes into, td_lanes from, size_t count, int64_t shift)
{
    (void)shift;
    TD_SIMD
    for (size_t i = 0; i < count; i++)
        merge_lane(into, from, i);
}

static void finish_moments(td_lanes lanes, size_t count)
{
    TD_SIMD
    for (size_t i = 0; i < count; i++)
        finish_lane(lanes, i);
}
#endif

/* Float32 elements leave 29 spare bits in float64, so their first centre serves for longer. */
#define FIRST_MOVE (sizeof(T) == 4 ? 4096 : 32)

/* Adds `count` elements, `gap` apart, to a lane's sums. */
INLINE void PER_DTYPE(add_few)(td_lanes lanes, size_t lane, double centre, const T *x, const size_t count, size_t gap)
{
    double sum = MULTIPLY_ADD((double)x[0], TD_SHRINK, -centre), squares = sum * sum;
    UNROLL
    for (size_t i = 1; i < count; i++) {
        double deviation = MULTIPLY_ADD((double)x[i * gap], TD_SHRINK, -centre);
        sum += deviation;
        squares = MULTIPLY_ADD(deviation, deviation, squares);
    }
    FIELD(double, lanes, SUM)[lane] += sum;
    FIELD(double, lanes, SQUARES)[lane] += squares;
}

INLINE void PER_DTYPE(add_vector)(doubles *sums, doubles *squares, double centre, const T *x, size_t seen)
{
    doubles deviations = multiply_add(PER_DTYPE(load_partials)(x, seen, centre / TD_SHRINK), TD_SHRINK - (doubles){0},
                                      -centre - (doubles){0});
    *sums += deviations;
    *squares = multiply_add(deviations, deviations, *squares);
}

INLINE void PER_DTYPE(add_run)(td_lanes lanes, size_t lane, const T *x, size_t count, bool streaming)
{
    const size_t step = TOTAL_STEP;
    double centre = centre_for(lanes, lane, x[0]);
    FIELD(double, lanes, COUNT)[lane] += (double)count;
    if (count < step) {
        for (size_t i = 0; i < count; i++)
            PER_DTYPE(add_few)(lanes, lane, centre, x + i, 1, 0);
        return;
    }
    doubles sums[4] = {{0}}, squares[4] = {{0}};
    size_t i = 0;
    for (; i + 4 * step <= count; i += 4 * step) {
        if (streaming)
            fetch_ahead(x + i, 4 * step * sizeof(T));
        UNROLL
        for (size_t j = 0; j < 4; j++)
            PER_DTYPE(add_vector)(&sums[j], &squares[j], centre, x + i + j * step, 0);
    }
    for (; i + step <= count; i += step)
        PER_DTYPE(add_vector)(&sums[0], &squares[0], centre, x + i, 0);
    if (i < count)
        PER_DTYPE(add_vector)(&sums[1], &squares[1], centre, x + count - step, i + step - count);
    FIELD(double, lanes, SUM)[lane] += sum_of_four(sums);
    FIELD(double, lanes, SQUARES)[lane] += sum_of_four(squares);
}

INLINE void PER_DTYPE(moments_narrow)(td_lanes lanes, const td_block *block, const size_t width)
{
    const T *x = block->data;
    size_t rows = block->rows;
    bool moves = until_move(FIELD(double, lanes, COUNT)[0], FIRST_MOVE) <= width;
    TD_SIMD
    for (size_t r = 0; r < rows; r++) {
        PER_DTYPE(add_few)(lanes, r, centre_for(lanes, r, x[r * width]), x + r * width, width, 1);
        FIELD(double, lanes, COUNT)[r] += (double)width;
    }
    if (moves)
        move_centres(lanes, rows);
}

static void PASTE(PER_DTYPE(moments), _, across)(td_lanes lanes, const td_block *block)
{
    enum { LONGEST = 4096 }; /* so that no vector lane's sum runs long */
    if (fold_narrow(PER_DTYPE(moments_narrow), sizeof(T), lanes, *block))
        return;
    for (size_t r = 0; r < block->rows; r++) {
        const T *x = (const T *)block->data + r * block->row_stride;
        for (size_t done = 0, count; done < block->width; done += count) {
            size_t until = until_move(FIELD(double, lanes, COUNT)[r], FIRST_MOVE);
            count = (size_t)td_min(td_min((int64_t)(block->width - done), (int64_t)until), LONGEST);
            PER_DTYPE(add_run)(lanes, r, x + done, count, block->streaming);
            if (count == until)
                move_centre(lanes, r);
        }
    }
}

INLINE void PER_DTYPE(add_rows)(td_lanes lanes, const T *x, size_t width, const size_t count, size_t gap)
{
    TD_SIMD
    for (size_t c = 0; c < width; c++)
        PER_DTYPE(add_few)(lanes, c, FIELD(double, lanes, CENTRE)[c], x + c, count, gap);
}

/* Lane 0 has folded at least as many elements as any other, and the last lane at most as many. */
static void PASTE(PER_DTYPE(moments), _, down)(td_lanes lanes, const td_block *block)
{
    const T *x = block->data;
    size_t width = block->width, stride = block->row_stride;
    if (FIELD(double, lanes, COUNT)[width - 1] == 0) {
        TD_SIMD
        for (size_t c = 0; c < width; c++)
            centre_for(lanes, c, x[c]);
    }
    for (size_t done = 0, rows; done < block->rows; done += rows) {
        size_t until = until_move(FIELD(double, lanes, COUNT)[0], FIRST_MOVE);
        rows = block->rows - done < until ? block->rows - done : until;
        size_t quarter = rows / STREAMS;
        for (size_t r = 0; r < quarter; r++)
            PER_DTYPE(add_rows)(lanes, x + (done + r) * stride, width, STREAMS, quarter * stride);
        for (size_t r = quarter * STREAMS; r < rows; r++)
            PER_DTYPE(add_rows)(lanes, x + (done + r) * stride, width, 1, 0);
        TD_SIMD
        for (size_t c = 0; c < width; c++)
            FIELD(double, lanes, COUNT)[c] += (double)rows;
        if (rows == until)
            move_centres(lanes, width);
    }
}
