/* The last pass: gives each temporary a place in its device's workspace, reusing those of ones that are done with. */
#include <string.h>

#include "core/context.h"
#include "graph/schedule.h"

enum {
    ALIGNMENT = 256,
    MOST_REMEMBERED = 512, /* steps with memos, which take several KB each */
    MOST_GAPS = 1024       /* past this the smallest is given up, which keeps the time linear */
};

typedef struct gap {
    int64_t start, end;
} gap;

/* The gaps are in order, and the last has no end. */
typedef struct placing {
    td_workspace *space;
    int count;
    gap gaps[MOST_GAPS + 1];
} placing;

static int64_t rounded(int64_t bytes)
{
    return td_max(td_ceil_div(bytes, ALIGNMENT), 1) * ALIGNMENT;
}

static int64_t bytes_of(const td_buffer *buffer)
{
    return rounded(buffer->count * td_dtype_bytes(buffer->dtype));
}

static void remove_gap(placing *p, int i)
{
    memmove(p->gaps + i, p->gaps + i + 1, (size_t)(--p->count - i) * sizeof(gap));
}

/* From the first gap that is large enough. A workspace that would overflow is left too large to allocate. */
static int64_t take(placing *p, int64_t bytes)
{
    int i = 0;
    while (i + 1 < p->count && p->gaps[i].end - p->gaps[i].start < bytes)
        i++;
    int64_t place = p->gaps[i].start;
    p->gaps[i].start = td_min(place + td_min(bytes, TD_LARGEST_SIZE), TD_LARGEST_SIZE);
    p->space->bytes = td_max(p->space->bytes, p->gaps[i].start);
    if (p->gaps[i].start == p->gaps[i].end)
        remove_gap(p, i);
    return place;
}

static int smallest_gap(const placing *p)
{
    int smallest = 0;
    for (int i = 1; i + 1 < p->count; i++)
        if (p->gaps[i].end - p->gaps[i].start < p->gaps[smallest].end - p->gaps[smallest].start)
            smallest = i;
    return smallest;
}

static void give_back(placing *p, int64_t place, int64_t bytes)
{
    if (p->space->bytes == TD_LARGEST_SIZE)
        return;
    int i = 0;
    while (p->gaps[i].start < place)
        i++;
    memmove(p->gaps + i + 1, p->gaps + i, (size_t)(p->count++ - i) * sizeof(gap));
    p->gaps[i] = (gap){place, place + bytes};
    for (int joined = i; joined >= td_max(i - 1, 0); joined--)
        if (p->gaps[joined].end == p->gaps[joined + 1].start) {
            p->gaps[joined].end = p->gaps[joined + 1].end;
            remove_gap(p, joined + 1);
        }
    if (p->count > MOST_GAPS)
        remove_gap(p, smallest_gap(p));
}

static td_buffer *temporary_of(const td_schedule *s, const td_reach *reach, tide_device device)
{
    td_buffer *buffer = reach->buffer == TD_NO_BUFFER || reach->is_local ? NULL : &s->buffers.at[reach->buffer];
    return buffer && buffer->role == TD_TEMPORARY && buffer->device == device ? buffer : NULL;
}

/* All that a group uses is in use at once. */
static void place_group(td_schedule *s, placing *p, td_group *group)
{
    tide_device device = p->space->device;
    bool has_locals = group->local_bytes > 0 && !group->is_parallel && s->steps.at[group->first]->device == device;
    group->place = has_locals ? take(p, group->local_bytes) : group->place;
    for (int ending = 0; ending < 2; ending++)
        for (int i = group->first; i < group->first + group->count; i++)
            for (int r = 0; r < s->steps.at[i]->reach_count; r++) {
                td_buffer *buffer = temporary_of(s, &s->steps.at[i]->reaches[r], device);
                if (buffer && !ending && buffer->place < 0) {
                    buffer->place = take(p, bytes_of(buffer));
                } else if (buffer && ending && buffer->last == i) {
                    give_back(p, buffer->place, bytes_of(buffer));
                    buffer->last = -1;
                }
            }
    if (has_locals)
        give_back(p, group->place, group->local_bytes);
}

static bool find_devices(td_schedule *s)
{
    for (td_buffer *buffer = s->buffers.at; buffer < s->buffers.at + s->buffers.count; buffer++) {
        bool is_new = buffer->role == TD_TEMPORARY && buffer->first >= 0;
        buffer->place = -1;
        for (int i = 0; i < s->workspaces.count; i++)
            is_new &= s->workspaces.at[i].device != buffer->device;
        if (is_new && !TD_APPEND(s->arena.heap, s->workspaces, (td_workspace){buffer->device, 0}))
            return false;
    }
    return true;
}

/* A call walks the buffers, so those that fusion has done away with go. */
static bool drop_unused_buffers(td_schedule *s)
{
    int *renumbered = td_malloc(s->arena.heap, (size_t)s->buffers.count * sizeof(int)), kept = 0;
    if (!renumbered)
        return false;
    for (int i = 0; i < s->buffers.count; i++) {
        renumbered[i] = kept;
        if (s->buffers.at[i].role != TD_TEMPORARY || s->buffers.at[i].first >= 0)
            s->buffers.at[kept++] = s->buffers.at[i];
    }
    s->buffers.count = kept;
    for (int i = 0; i < s->steps.count; i++)
        TD_EACH_REACH (reach, s->steps.at[i])
            reach->buffer = reach->buffer == TD_NO_BUFFER ? TD_NO_BUFFER : renumbered[reach->buffer];
    for (int i = 0; i < s->outcome_count; i++)
        s->outcomes[i].reach.buffer = renumbered[s->outcomes[i].reach.buffer];
    td_free(renumbered);
    return true;
}

static bool add_memos(td_schedule *s)
{
    for (int i = 0; i < td_min(s->steps.count, MOST_REMEMBERED); i++) {
        const td_memo empty[2] = {{.arena = &s->arena}, {.arena = &s->arena}};
        s->steps.at[i]->memos = td_arena_copy(&s->arena, empty, sizeof empty);
        if (!s->steps.at[i]->memos)
            return false;
    }
    return true;
}

tide_status td_place_buffers(tide_context *ctx, td_schedule *s)
{
    if (!drop_unused_buffers(s) || !find_devices(s) || !add_memos(s))
        return td_fail_memory(ctx);
    size_t buffers = (size_t)s->buffers.count;
    s->spaces = td_arena_take(&s->arena, (size_t)s->workspaces.count * sizeof(tide_tensor *));
    s->holders = td_arena_take(&s->arena, buffers * sizeof(tide_tensor *));
    s->origins = td_arena_take(&s->arena, buffers * sizeof(char *));
    if (!s->spaces || !s->holders || !s->origins)
        return td_fail_memory(ctx);
    for (int w = 0; w < s->workspaces.count; w++) {
        placing p = {&s->workspaces.at[w], 1, {{0, INT64_MAX}}};
        for (td_buffer *buffer = s->buffers.at; buffer < s->buffers.at + buffers; buffer++)
            if (buffer->is_number && buffer->role == TD_TEMPORARY && p.space->device == TIDE_CPU)
                buffer->place = take(&p, bytes_of(buffer));
        for (int i = 0; i < s->groups.count; i++)
            place_group(s, &p, &s->groups.at[i]);
    }
    return TIDE_OK;
}
