/*
 * The sort's loops for keys of one width. The includer defines NAMED(name), WORD, ITEM, and the macros that make an
 * item and take it apart. Items are in order of their places before every pass, and every pass is stable.
 */

INLINE ITEM NAMED(item_at)(const td_sorting *s, const WORD *row, int64_t place)
{
    return MAKE_ITEM(NAMED(td_key)(row[place], td_is_float(s->dtype)) ^ (s->descending ? (WORD)-1 : 0), place);
}

static key_range NAMED(encode)(const sorter *given, int64_t row, int64_t first, int64_t end, void *items)
{
    const td_sorting s = given->sorting;
    key_range range = NO_KEYS;
    EACH_PLACE (i, given, first, end) {
        ITEM item = ((ITEM *)items)[i] = NAMED(item_at)(&s, (const WORD *)s.in + row * s.length, i);
        range = widen(range, KEY(item), KEY(item));
    }
    return range;
}

/* Writes the wanted ones among the sorted items [first, end). A value comes from its key, unless that has lost it. */
static void NAMED(emit)(const sorter *given, int64_t row, int64_t first, int64_t end, const void *items)
{
    const td_sorting s = given->sorting;
    const WORD sign = TD_SIGN_BIT(WORD), *in = (const WORD *)s.in + row * s.length;
    EACH_PLACE (i, given, td_max(first, s.first), td_min(end, s.first + s.count)) {
        ITEM item = ((const ITEM *)items)[i];
        WORD key = (WORD)KEY(item) ^ (s.descending ? (WORD)-1 : 0), bits = key ^ sign;
        if (td_is_float(s.dtype))
            bits = key < sign ? (sign - key) | sign : bits - 1 < TD_INFINITY_BITS(WORD) ? bits : in[PLACE(item)];
        ((WORD *)s.values)[row * s.count + i - s.first] = bits;
        s.places[row * s.count + i - s.first] = PLACE(item) + 1;
    }
}

static void NAMED(count)(const sorter *s, const void *items, int64_t first, int64_t end, digit d, int64_t *counts)
{
    memset(counts, 0, (size_t)d.buckets * sizeof *counts);
    EACH_PLACE (i, s, first, end)
        counts[(KEY(((const ITEM *)items)[i]) - d.least) >> d.shift]++;
}

/* Moves each of `places` from the start of its bucket to its end. */
static void NAMED(deal)(const sorter *s, const void *items, int64_t first, int64_t end, digit d, int64_t *places,
                        void *dealt)
{
    EACH_PLACE (i, s, first, end) {
        ITEM item = ((const ITEM *)items)[i];
        ((ITEM *)dealt)[places[(KEY(item) - d.least) >> d.shift]++] = item;
    }
}

/* Puts an item among the sorted ones in [first, place). */
INLINE void NAMED(insert)(ITEM *items, int64_t first, int64_t place, ITEM item)
{
    for (; place > first && KEY(item) < KEY(items[place - 1]); place--)
        items[place] = items[place - 1];
    items[place] = item;
}

static void NAMED(insert_all)(const sorter *s, ITEM *to, const ITEM *from, int64_t first, int64_t end)
{
    EACH_PLACE (i, s, first, end)
        NAMED(insert)(to, first, i, from[i]);
}

/* Sorts items [first, end) as far as the wanted ones need. The same part of `spare` is overwritten. */
/* NOLINTNEXTLINE(misc-no-recursion): each level takes at least 5 bits off the span of its keys */
static void NAMED(order)(const sorter *s, void *given, void *spare, int64_t first, int64_t end, int64_t *ends)
{
    ITEM *items = given, *dealt = spare;
    if (end - first <= FEW) {
        NAMED(insert_all)(s, items, items, first, end);
        return;
    }
    key_range range = NO_KEYS;
    EACH_PLACE (i, s, first, end)
        range = widen(range, KEY(items[i]), KEY(items[i]));
    if (range.least == range.most || td_has_stopped(s->ctx))
        return;
    digit d = digit_for(range, end - first);
    NAMED(count)(s, items, first, end, d, ends);
    if (td_has_stopped(s->ctx))
        return;
    count_to_starts(ends, d.buckets, 1, first);
    NAMED(deal)(s, items, first, end, d, ends, dealt);
    if (td_has_stopped(s->ctx))
        return;

    /* A stretch of small buckets is finished in one pass, since no item has far to go. */
    int64_t start = first, stretch = first, wanted = s->sorting.first;
    for (int64_t bucket = 0; bucket < d.buckets && start < wanted + s->sorting.count; start = ends[bucket++]) {
        if (ends[bucket] > wanted && ends[bucket] - start <= FEW)
            continue;
        if (ends[bucket] > wanted) {
            NAMED(insert_all)(s, items, dealt, stretch, start);
            NAMED(order)(s, dealt, items, start, ends[bucket], ends + d.buckets);
            EACH_STRETCH (from, to, s, start, ends[bucket])
                memcpy(items + from, dealt + from, (size_t)(to - from) * sizeof(ITEM));
        }
        stretch = ends[bucket];
    }
    NAMED(insert_all)(s, items, dealt, stretch, start);
}

/* Whether any of the next GLANCE elements comes before a key. It vectorises for 32-bit keys. */
INLINE bool NAMED(any_before)(const td_sorting *s, const WORD *elements, WORD key)
{
    const WORD flip = s->descending ? (WORD)-1 : 0;
    const int is_float = td_is_float(s->dtype);
    WORD found = 0;
#pragma GCC unroll 1
    for (int i = 0; i < GLANCE; i++)
        found |= (NAMED(td_key)(elements[i], is_float) ^ flip) < key;
    return found;
}

/* Keeps the first few in order while it reads the row. Most elements lose to the last of them at once. */
static void NAMED(pick)(const sorter *given, int64_t row, void *room)
{
    const td_sorting s = given->sorting;
    const WORD *in = (const WORD *)s.in + row * s.length;
    ITEM *items = room;
    int64_t kept = s.first + s.count;
    for (int64_t i = 0; i < kept; i++)
        NAMED(insert)(items, 0, i, NAMED(item_at)(&s, in, i));
    for (int64_t first = kept; first < s.length; first += GLANCE) {
        if (first % STRETCH < GLANCE && first > STRETCH && !td_carry_on(given->ctx))
            return;
        if (sizeof(WORD) == 4 && first + GLANCE <= s.length &&
            !NAMED(any_before)(&s, in + first, (WORD)KEY(items[kept - 1])))
            continue;
        for (int64_t i = first; i < td_min(first + GLANCE, s.length); i++) {
            ITEM item = NAMED(item_at)(&s, in, i);
            if (KEY(item) < KEY(items[kept - 1]))
                NAMED(insert)(items, 0, kept - 1, item);
        }
    }
}

static const sort_loops NAMED(loops) = {sizeof(ITEM), NAMED(encode), NAMED(emit), NAMED(count),
                                        NAMED(deal),  NAMED(order),  NAMED(pick)};

#undef NAMED
#undef WORD
#undef ITEM
#undef MAKE_ITEM
#undef KEY
#undef PLACE
