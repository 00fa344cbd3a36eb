/*
 * A part of convolutions_template.h: copying the input into padded planes. Rows are short, so every store is a whole
 * vector, and what it writes beyond its row is written over next.
 */

INLINE void PER_DTYPE(put_zeros)(T *to, int64_t count)
{
    for (int64_t j = 0; j < count; j += LANES) {
        PER_DTYPE(store)(to + j, (V){0});
        __asm__(""); /* or else compilers call memset, which takes longer than these few stores */
    }
}

/* A `step` of 0 is any step, and reads nothing but the row. */
INLINE void PER_DTYPE(unfold_row)(const td_unfolding *u, T *to, const T *from, const int64_t step)
{
    td_stretch columns = u->columns;
    PER_DTYPE(put_zeros)(to, columns.zeros);
    to += columns.zeros;
    int64_t j = 0;
    for (; step > 0 && j < columns.count; j += LANES)
        PER_DTYPE(store)(to + j, PER_DTYPE(load_stepping)(from + j * step, step));
    for (; step == 0 && u->from.column == 1 && j + LANES <= columns.count; j += LANES)
        PER_DTYPE(store)(to + j, PER_DTYPE(load)(from + j));
    for (; step == 0 && j < columns.count; j++)
        to[j] = from[j * u->from.column];
    PER_DTYPE(put_zeros)(to + columns.count, td_max(u->width - columns.zeros - columns.count, 1));
}

/* Rows of up to this many vectors are read with their padding, which masks in registers then clear. */
#define NARROW 4

/* `vectors` is 0 for rows of any length. */
INLINE void PER_DTYPE(unfold_rows)(const td_unfolding *given, T *to, const T *from, const int64_t step,
                                   const int vectors)
{
    const td_unfolding u = *given;
    MASK keep[NARROW];
    UNROLL
    for (int v = 0; v < vectors; v++) {
        MASK column = LANE_NUMBERS + (WHOLE)(v * LANES - u.columns.zeros);
        keep[v] = (column >= 0) & (column < (WHOLE)u.columns.count);
    }
    for (int64_t row = 0, image = 0, at = 0, place = 0; row < u.rows.count;) {
        if (vectors == 0)
            PER_DTYPE(unfold_row)(&u, to + place, from + at, step);
        UNROLL
        for (int v = 0; v < vectors; v++) {
            V read = PER_DTYPE(load_stepping)(from + at + (v * LANES - u.columns.zeros) * step, step);
            PER_DTYPE(store)(to + place + v * LANES, (V)((MASK)read & keep[v]));
        }
        if (++image < u.images) {
            at += u.from.image;
            place += u.width;
            continue;
        }
        image = 0;
        row++;
        at = row * u.from.row;
        place = row * u.pitch;
    }
}

INLINE void PER_DTYPE(unfold_channels)(const td_unfolding *u, const int64_t step, const int vectors)
{
    int64_t top = u->rows.zeros * u->pitch, bottom = top + u->rows.count * u->pitch;
    int64_t last_row = (u->rows.count - 1) * u->from.row + (u->images - 1) * u->from.image;
    for (int64_t channel = 0; channel < u->channels; channel++) {
        T *to = (T *)u->to + channel * u->to_channel;
        const T *from = (const T *)u->from.data + channel * u->from.channel;
        PER_DTYPE(put_zeros)(to, top);
        if (step > 0 &&
            PER_DTYPE(can_read)(u->readable, from, -u->columns.zeros * step, last_row + (u->width + LANES) * step))
            PER_DTYPE(unfold_rows)(u, to + top, from, step, vectors);
        else
            PER_DTYPE(unfold_rows)(u, to + top, from, 0, 0);
        PER_DTYPE(put_zeros)(to + bottom, u->plane - LANES - bottom);
        PER_DTYPE(store)(to + u->plane - LANES, (V){0});
    }
}

INLINE void PER_DTYPE(unfold_stepping)(const td_unfolding *u, const int64_t step)
{
    if (u->width <= LANES)
        PER_DTYPE(unfold_channels)(u, step, 1);
    else if (u->width <= 2 * LANES)
        PER_DTYPE(unfold_channels)(u, step, 2);
    else if (u->width > (NARROW - 1) * LANES && u->width <= NARROW * LANES)
        PER_DTYPE(unfold_channels)(u, step, NARROW);
    else
        PER_DTYPE(unfold_channels)(u, step, 0);
}

static void PER_DTYPE(unfold)(const td_unfolding *u)
{
    if (u->from.column == 1)
        PER_DTYPE(unfold_stepping)(u, 1);
    else if (u->from.column == 2)
        PER_DTYPE(unfold_stepping)(u, 2);
    else
        PER_DTYPE(unfold_channels)(u, 0, 0);
}

/* ---- The way back ---- */

static void PER_DTYPE(scatter)(const td_scattering *given)
{
    const td_scattering s = *given;
    int64_t whole = s.to.column == 1 ? s.columns.count & -LANES : 0;
    for (int64_t row = 0; row < s.rows.count; row++)
        for (int64_t image = 0; image < s.images; image++) {
            T *to = (T *)s.to.data + image * s.to.image + row * s.to.row;
            const T *from = (const T *)s.from + (s.rows.zeros + row) * s.pitch + image * s.width + s.columns.zeros;
            for (int64_t j = 0; j < whole; j += LANES)
                PER_DTYPE(store)(to + j, PER_DTYPE(load)(to + j) + PER_DTYPE(load)(from + j));
            for (int64_t j = whole; j < s.columns.count; j++)
                to[j * s.to.column] += from[j];
        }
}
