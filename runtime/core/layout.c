#include "core/layout.h"

bool tide_is_contiguous(const tide_tensor *x)
{
    if (!x->data) /* a traced tensor has no layout yet */
        return false;
    int64_t expected = 1;
    for (int axis = x->rank - 1; axis >= 0 && x->count > 0; axis--) {
        if (td_size(x, axis) != 1 && x->strides[axis] != expected)
            return false;
        expected *= td_size(x, axis);
    }
    return true;
}

bool td_overlaps_itself(const tide_tensor *x)
{
    if (tide_is_contiguous(x))
        return false;
    /* No two positions meet when each axis steps past all that the axes with smaller steps can reach. */
    for (int axis = 0; axis < x->rank; axis++) {
        int64_t reach = 0;
        for (int other = 0; other < x->rank; other++)
            if (other != axis && x->strides[other] <= x->strides[axis])
                reach += (td_size(x, other) - 1) * x->strides[other];
        if (td_size(x, axis) > 1 && x->strides[axis] <= reach)
            return true;
    }
    return false;
}

tide_status td_refuse_reading(tide_context *ctx, const td_storage *storage)
{
    if (storage->is_revoked && storage->trace)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the tensor was made in a trace, which has ended");
    if (storage->is_revoked)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the host has taken back the memory of this tensor");
    return td_fail(ctx, TIDE_BAD_ARGUMENT, "an unfinished job is writing this tensor; finish or cancel the job first");
}

tide_status td_require_writable_storage(tide_context *ctx, const td_storage *storage)
{
    if (storage->is_revoked)
        return td_refuse_reading(ctx, storage);
    if (storage->is_readonly)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "cannot write to this tensor, which is read-only; clone() it first");
    if (storage->jobs_reading > 0 || storage->jobs_writing > 0)
        return td_fail(
            ctx, TIDE_BAD_ARGUMENT,
            "this tensor is an input of an unfinished job; finish or cancel the job first, or give it a clone");
    return TIDE_OK;
}

tide_status td_require_writable(tide_context *ctx, const tide_tensor *x)
{
    TD_TRY(td_require_writable_storage(ctx, x->storage));
    if (!td_is_traced(x) && td_overlaps_itself(x))
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "cannot write to this %s view, which overlaps itself; clone() it first",
                       td_shape_text(x).chars);
    return TIDE_OK;
}

bool td_is_all_of_storage(const tide_tensor *x)
{
    return x->count > 0 && x->count == (int64_t)x->storage->bytes / td_dtype_bytes(x->dtype);
}

static const char *end_of(const tide_tensor *x)
{
    int64_t last = 0;
    for (int axis = 0; axis < x->rank; axis++)
        last += (td_size(x, axis) - 1) * x->strides[axis];
    return x->data + (last + 1) * td_dtype_bytes(x->dtype);
}

/* The bytes that a tensor covers in each record, if it is cut into records of `period` bytes. */
static int64_t width_in_record(const tide_tensor *x, int64_t period)
{
    int64_t bytes = td_dtype_bytes(x->dtype), width = bytes;
    for (int axis = 0; axis < x->rank; axis++)
        width += (td_size(x, axis) - 1) * (x->strides[axis] * bytes % period);
    return width;
}

static bool are_apart_in_record(const tide_tensor *a, const tide_tensor *b, int64_t period)
{
    int64_t gap = period > 0 ? ((intptr_t)b->data - (intptr_t)a->data) % period : 0;
    gap += gap < 0 ? period : 0;
    return gap > 0 && width_in_record(a, period) <= gap && width_in_record(b, period) <= period - gap;
}

/* Whether the two are different fields of the same records, as the columns of an [N, 3] tensor are. */
static bool interleaved(const tide_tensor *a, const tide_tensor *b)
{
    int64_t common = 0; /* the greatest common divisor of all their steps */
    for (int i = 0; i < a->rank + b->rank; i++) {
        const tide_tensor *x = i < a->rank ? a : b;
        int64_t step = td_broadcast_stride(x, x->rank, i < a->rank ? i : i - a->rank) * td_dtype_bytes(x->dtype);
        if (are_apart_in_record(a, b, step))
            return true;
        common = td_gcd(common, step);
    }
    return are_apart_in_record(a, b, common);
}

/* The host may wrap the same memory twice, or wrap a tensor's own. */
static bool may_share_memory(const td_storage *a, const td_storage *b)
{
    return a == b || ((a->loan || b->loan) && a->device == b->device);
}

bool td_may_overlap(const tide_tensor *a, const tide_tensor *b)
{
    return may_share_memory(a->storage, b->storage) && a->data && b->data && a->count > 0 && b->count > 0 &&
           (uintptr_t)a->data < (uintptr_t)end_of(b) && (uintptr_t)b->data < (uintptr_t)end_of(a) && !interleaved(a, b);
}

bool td_coincides(const tide_tensor *input, const tide_tensor *destination)
{
    int rank = destination->rank;
    for (int axis = 0; axis < rank; axis++)
        if (td_broadcast_stride(input, rank, axis) != td_broadcast_stride(destination, rank, axis))
            return false;
    return input->data == destination->data && td_dtype_bytes(input->dtype) == td_dtype_bytes(destination->dtype);
}

/* Positive when axis `a` lies outside `b`, negative when inside, and 0 when no row says. */
static int compare_axes(int a, int b, const int64_t *const *strides, int rows)
{
    for (int row = 0; row < rows; row++)
        if (strides[row][a] != 0 && strides[row][b] != 0 && strides[row][a] != strides[row][b])
            return strides[row][a] > strides[row][b] ? 1 : -1;
    return 0;
}

void td_sort_axes(int *axes, int count, const int64_t *const *strides, int rows)
{
    for (int next = 1; next < count; next++) {
        int moving = axes[next], place = next;
        for (int before = next - 1; before >= 0; before--) {
            int order = compare_axes(moving, axes[before], strides, rows);
            if (order < 0)
                break;
            if (order > 0)
                place = before;
        }
        for (int i = next; i > place; i--)
            axes[i] = axes[i - 1];
        axes[place] = moving;
    }
}
