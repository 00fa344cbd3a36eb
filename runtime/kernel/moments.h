/*
 * The state of the moments fold, in the subset of C that CUDA accepts.
 *
 * It sums deviations from a centre, and their squares, in float64. That is exact algebra for any centre, and loses few
 * digits while the centre is near the mean. So the centre starts at the first element, and a back end moves it to the
 * mean whenever the count has grown a few times over. The sums keep what the centre cannot, so a mean that dwarfs the
 * spread costs nothing, and each element is read once.
 *
 * Until the centre moves, the squares may be hundreds of times the spread. So the state is that of the elements times
 * TD_SHRINK, a power of two, which keeps them finite wherever the spread is. It costs digits only of a spread below
 * 1e-304.
 */
#ifndef TD_MOMENTS_H
#define TD_MOMENTS_H

#include "core/half.h"

#define TD_SHRINK 0x1p-6

typedef struct td_moments {
    double squares, sum, centre, count;
} td_moments;

TD_SCALAR double td_finite_or_zero(double x)
{
    return x - x == 0 ? x : 0;
}

/* The centre to use when `element`, already shrunk, comes next. */
TD_SCALAR double td_centre_for(double centre, double count, double element)
{
    return count == 0 ? td_finite_or_zero(element) : centre;
}

TD_SCALAR td_moments td_move_centre(td_moments m)
{
    double centre = m.centre + td_finite_or_zero(m.sum / m.count), step = centre - m.centre;
    double rest = m.sum - m.count * step;
    m.squares -= td_finite_or_zero(step * (m.sum + rest));
    m.sum = rest;
    m.centre = centre;
    return m;
}

/* Keeps the first one's centre. */
TD_SCALAR td_moments td_merge_moments(td_moments a, td_moments b)
{
    a.centre = td_centre_for(a.centre, a.count, b.centre);
    double gap = b.centre - a.centre, moved = b.sum + b.count * gap;
    a.squares += b.squares + gap * (b.sum + moved);
    a.sum += moved;
    a.count += b.count;
    return a;
}

/* The sum of squared deviations from the mean. */
TD_SCALAR double td_spread_of(td_moments m)
{
    int overflowed = (m.squares == (double)INFINITY) & (m.sum - m.sum == 0);
    double spread = overflowed ? m.squares : m.squares - m.sum * (m.sum / m.count);
    return spread < 0 ? 0 : spread / (TD_SHRINK * TD_SHRINK);
}

TD_SCALAR double td_mean_of(td_moments m)
{
    return (m.centre + m.sum / m.count) / TD_SHRINK;
}

#endif
