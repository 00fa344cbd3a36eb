#include "core/allocator.h"

#include <string.h>

#include "core/context.h"
#include "core/system.h"
#include "core/util.h"

/* A cached block is poisoned, or the sanitizer would miss every overrun and use after free. */
#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(block, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(block, size) ((void)0)
#endif

/* The cache may pass the most that was ever in use by this much, so that a few sizes can take turns in it. */
enum { CACHE_SLACK = 64 << 20 };
/* Outgrown scratch that is small is left in the cache, where it may well be serving tensors too. */
enum { SMALL_SCRATCH = 256 << 10, MOST_STEADY_SCRATCH = 4 << 20 };
enum { LEAST_PAGE = 4096 };
static const size_t LARGEST_BLOCK = (size_t)1 << 62;

/* Classes 0 to 3 are one to four cache lines; from there on, four classes double the size. */
static int class_of(size_t size)
{
    size_t lines = (size - 1) / TD_CACHE_LINE;
    if (lines < 4)
        return (int)lines;
    int shift = 61 - __builtin_clzll(lines);
    return 4 * shift + (int)(lines >> shift);
}

static size_t class_size(int size_class)
{
    size_t lines = size_class < 4 ? (size_t)size_class + 1 : (size_t)(size_class % 4 + 5) << (size_class / 4 - 1);
    return lines * TD_CACHE_LINE;
}

static void *pop(td_allocator *allocator, int size_class)
{
    void **block = allocator->free_blocks[size_class];
    ASAN_UNPOISON_MEMORY_REGION(block, class_size(size_class));
    allocator->free_blocks[size_class] = *block;
    allocator->cached -= (int64_t)class_size(size_class);
    return block;
}

/* Frees cached blocks, largest first, until at most `keep` bytes remain. */
static void trim(td_allocator *allocator, int64_t keep)
{
    for (int size_class = TD_SIZE_CLASSES - 1; size_class >= 0 && allocator->cached > keep; size_class--)
        while (allocator->free_blocks[size_class] && allocator->cached > keep)
            td_give_lines(allocator->heap, pop(allocator, size_class), class_size(size_class));
}

static void *ask_system(td_allocator *allocator, size_t size, size_t filled, int64_t elements)
{
    int64_t in_use = allocator->in_use + (int64_t)size;
    int64_t below_high_water = td_max(allocator->most_in_use - in_use, 0) + CACHE_SLACK;
    trim(allocator, td_min(below_high_water, allocator->usage.limit - allocator->usage.live - elements));
    if (++allocator->usage.system_allocations == allocator->failing_allocation)
        return NULL;
    void *block = td_take_lines(allocator->heap, size);
    if (block && !allocator->heap->host.allocate)
        td_system_will_fill(block, size, filled);
    return block;
}

/* The least class that has a block to give, or failing that the size's own. */
static int class_to_take(td_allocator *allocator, size_t size)
{
    int own = class_of(size), found = own;
    if (!allocator->takes_larger || allocator->oversized_count == TD_MOST_OVERSIZED)
        return own;
    while (found < TD_SIZE_CLASSES && !allocator->free_blocks[found])
        found++;
    if (found == own || found == TD_SIZE_CLASSES)
        return own;
    allocator->oversized[allocator->oversized_count++] = (struct td_oversized){allocator->free_blocks[found], found};
    return found;
}

static int class_to_return(td_allocator *allocator, const void *block, size_t size)
{
    for (struct td_oversized *at = allocator->oversized; at < allocator->oversized + allocator->oversized_count; at++)
        if (at->block == block) {
            int size_class = at->size_class;
            *at = allocator->oversized[--allocator->oversized_count];
            return size_class;
        }
    return class_of(size);
}

tide_status td_allocate(tide_context *ctx, size_t size, size_t elements, void **block)
{
    td_allocator *allocator = &ctx->allocator;
    TD_TRY(td_require_room(ctx, TIDE_CPU, &allocator->usage, elements));
    if (size > LARGEST_BLOCK)
        return td_fail(ctx, TIDE_OUT_OF_MEMORY, "out of memory: no machine has %s", td_bytes_text((double)size).chars);
    int size_class = class_to_take(allocator, size);
    size_t rounded = class_size(size_class);
    void *found = allocator->free_blocks[size_class] ? pop(allocator, size_class)
                                                     : ask_system(allocator, rounded, size, (int64_t)elements);
    int64_t cap = ctx->heap->host.memory_cap;
    if (!found && cap > 0 && (int64_t)rounded > cap - ctx->heap->held)
        return td_fail(ctx, TIDE_OUT_OF_MEMORY, "out of memory: %s more would pass the host's cap of %s, with %s held",
                       td_bytes_text((double)rounded).chars, td_bytes_text((double)cap).chars,
                       td_bytes_text((double)ctx->heap->held).chars);
    if (!found)
        return td_fail(ctx, TIDE_OUT_OF_MEMORY, "out of memory: the system refused %s, with %s live",
                       td_bytes_text((double)size).chars, td_bytes_text((double)allocator->usage.live).chars);
    ASAN_POISON_MEMORY_REGION((char *)found + size, rounded - size);
    for (size_t at = 0; ctx->is_rehearsing && at < size; at += LEAST_PAGE) /* a fault may take longer than a frame */
        ((volatile char *)found)[at] = 0;
    allocator->in_use += (int64_t)rounded;
    allocator->most_in_use = td_max(allocator->most_in_use, allocator->in_use);
    td_count_live(&allocator->usage, (int64_t)elements);
    *block = found;
    return TIDE_OK;
}

void td_deallocate(td_allocator *allocator, void *block, size_t size, size_t elements)
{
    int size_class = class_to_return(allocator, block, size);
    size_t rounded = class_size(size_class);
    ASAN_UNPOISON_MEMORY_REGION(block, sizeof(void *));
    *(void **)block = allocator->free_blocks[size_class];
    ASAN_POISON_MEMORY_REGION(block, rounded);
    allocator->free_blocks[size_class] = block;
    allocator->cached += (int64_t)rounded;
    allocator->in_use -= (int64_t)rounded;
    allocator->usage.live -= (int64_t)elements;
    if (allocator->heap->is_piecemeal)
        trim(allocator, 0);
}

size_t td_steady_size(td_allocator *allocator, td_scratch_use use, size_t bytes)
{
    size_t before = allocator->steady_bytes[use];
    if (bytes <= before || bytes > MOST_STEADY_SCRATCH)
        return bytes <= before ? before : bytes;
    int outgrown = before > SMALL_SCRATCH ? class_of(before) : -1;
    if (outgrown >= 0 && outgrown != class_of(bytes) && allocator->free_blocks[outgrown])
        td_give_lines(allocator->heap, pop(allocator, outgrown), class_size(outgrown));
    return allocator->steady_bytes[use] = bytes;
}

void td_allocator_empty(td_allocator *allocator)
{
    memset(allocator->steady_bytes, 0, sizeof allocator->steady_bytes);
    trim(allocator, 0);
    allocator->most_in_use = allocator->in_use;
}

void td_allocator_keep_to_limit(td_allocator *allocator)
{
    trim(allocator, allocator->usage.limit - allocator->usage.live);
}
