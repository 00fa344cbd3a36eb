#include "memory.h"

#include <stdlib.h>
#include <string.h>

#include "pool.h"
#include "sanitizer.h"

/* Allocations start at odd multiples of 256. A pointer up to REACH outside one still counts as derived from it. */
enum { ALIGNMENT = 256, MARGIN = ALIGNMENT, REACH = 1 << 20 };

/* As an integer, a double or two 32-bit words, this range is nothing that a scalar parameter is likely to hold. */
static const uint64_t FIRST_ADDRESS = 0x5d6b3a9700000000;

typedef struct {
    uint64_t address;
    size_t size;
    unsigned char *bytes;
    sim_pool *pool;
} allocation;

/* In order of address, which is the order of creation. */
static allocation *allocations;
static size_t count, capacity;
static uint64_t addresses_used;

static void fill_with_garbage(unsigned char *bytes, size_t size)
{
    const uint64_t word = SIM_GARBAGE;
    memcpy(bytes, &word, size < sizeof word ? size : sizeof word);
    for (size_t done = sizeof word; done < size; done *= 2)
        memcpy(bytes + done, bytes, done < size - done ? done : size - done);
}

static bool is_device_address(uint64_t word)
{
    return word - FIRST_ADDRESS < addresses_used;
}

static allocation *find_near(uint64_t word)
{
    if (!is_device_address(word))
        return NULL;
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (word < allocations[middle].address - REACH)
            high = middle;
        else if (word >= allocations[middle].address + allocations[middle].size + REACH)
            low = middle + 1;
        else
            return &allocations[middle];
    }
    return NULL;
}

uint64_t sim_translate(const sim_device *device, uint64_t word)
{
    const allocation *found = find_near(word);
    return found && found->pool->object.device == device ? (uintptr_t)found->bytes + (word - found->address) : word;
}

const char *sim_explain_address(const sim_device *device, uint64_t word)
{
    if (!is_device_address(word))
        return NULL;
    const allocation *found = find_near(word);
    if (!found)
        return "memory that has been freed";
    return found->pool->object.device == device ? NULL : "another device's memory";
}

/* The margins differ from fresh memory, or copying one element too many from one to another would go unseen. */
static bool restore_margin(unsigned char *margin)
{
    unsigned char intact[MARGIN];
    memset(intact, (int)(0x81 + (uintptr_t)margin / MARGIN % 113), sizeof intact);
    bool written = memcmp(margin, intact, sizeof intact) != 0;
    memcpy(margin, intact, sizeof intact);
    return written;
}

bool sim_was_overrun(uint64_t word)
{
    /* Under ASan the margins are poisoned, and the access itself is caught. */
    const allocation *found = SIM_ASAN ? NULL : find_near(word);
    if (!found)
        return false;
    bool before = restore_margin(found->bytes - MARGIN), after = restore_margin(found->bytes + found->size);
    return before || after;
}

static bool make_room(void)
{
    if (count < capacity)
        return true;
    allocation *grown = realloc(allocations, (2 * capacity + 64) * sizeof *grown);
    if (!grown)
        return false;
    allocations = grown;
    capacity = 2 * capacity + 64;
    return true;
}

static CUresult allocate(CUdeviceptr *address, size_t size, sim_pool *pool, CUstream stream)
{
    CUresult error = pool ? sim_check_stream(stream) : CUDA_ERROR_INVALID_VALUE;
    if (error)
        return error;
    if (!address || size == 0)
        return sim_violation(CUDA_ERROR_INVALID_VALUE, "the result pointer is null or the size is 0");
    if (pool->object.device != sim_current_device())
        return sim_violation(CUDA_ERROR_INVALID_VALUE, "the pool belongs to another device");
    if (!make_room() || !sim_pool_take(pool, size))
        return CUDA_ERROR_OUT_OF_MEMORY;
    void *block;
    if (posix_memalign(&block, (size_t)2 * ALIGNMENT, MARGIN + size + MARGIN) != 0) {
        sim_pool_give_back(pool, size);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    unsigned char *bytes = (unsigned char *)block + MARGIN;
    fill_with_garbage(block, MARGIN + size + MARGIN);
    restore_margin(block);
    restore_margin(bytes + size);
    SIM_POISON(block, MARGIN);
    SIM_POISON(bytes + size, MARGIN);
    *address = FIRST_ADDRESS + addresses_used + REACH + ALIGNMENT;
    addresses_used += (size / REACH + 4) * REACH;
    allocations[count++] = (allocation){*address, size, bytes, pool};
    sim_counters.allocations++;
    sim_counters.bytes += (int64_t)size;
    return CUDA_SUCCESS;
}

/* Gives the allocation of the current device that holds the whole range, or records the violation and gives NULL. */
static allocation *find_range(CUdeviceptr address, size_t size)
{
    allocation *found = find_near(address);
    const char *problem = sim_explain_address(sim_current_device(), address);
    if (problem || !found)
        sim_violation(0, "%#llx is %s", address, problem ? problem : "not a device address");
    else if (size > found->size || address - found->address > found->size - size)
        sim_violation(0, "%zu bytes at offset %lld do not lie within an allocation of %zu", size,
                      (long long)(address - found->address), found->size);
    else
        return found;
    return NULL;
}

void *sim_device_bytes(const void *address, size_t size)
{
    const allocation *found = find_range((uintptr_t)address, size);
    return found ? found->bytes + ((uintptr_t)address - found->address) : NULL;
}

static CUresult deallocate(CUdeviceptr address, CUstream stream)
{
    CUresult error = sim_check_stream(stream);
    if (error)
        return error;
    allocation *found = find_range(address, 0);
    if (!found)
        return CUDA_ERROR_INVALID_VALUE;
    if (found->address != address)
        return sim_violation(CUDA_ERROR_INVALID_VALUE, "%#llx is not the start of its allocation", address);
    sim_counters.allocations--;
    sim_counters.bytes -= (int64_t)found->size;
    sim_pool_give_back(found->pool, found->size);
    free(found->bytes - MARGIN);
    count--;
    memmove(found, found + 1, (size_t)(allocations + count - found) * sizeof *found);
    return CUDA_SUCCESS;
}

/* Checks a copy and, unless it is empty or refused, finds the bytes on the device. */
static CUresult prepare_copy(CUdeviceptr address, const void *host, size_t size, CUstream stream, void **bytes)
{
    CUresult error = sim_check_stream(stream);
    if (error || size == 0)
        return error;
    if (!host || is_device_address((uintptr_t)host))
        return sim_violation(CUDA_ERROR_INVALID_VALUE, "%p is not a host address", host);
    const allocation *found = find_range(address, size);
    if (!found)
        return CUDA_ERROR_INVALID_VALUE;
    *bytes = found->bytes + (address - found->address);
    return CUDA_SUCCESS;
}

static CUresult copy_to_device(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
    void *bytes = NULL;
    CUresult error = prepare_copy(to, from, size, stream, &bytes);
    if (bytes)
        memcpy(bytes, from, size);
    return error;
}

static CUresult copy_to_host(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
    void *bytes = NULL;
    CUresult error = prepare_copy(from, to, size, stream, &bytes);
    if (!bytes)
        return error;
    error = sim_synchronize();
    if (!error)
        memcpy(to, bytes, size);
    return error;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool, CUstream stream)
{
    return SIM_CALL(cuMemAllocFromPoolAsync, allocate(address, size, sim_find_pool(pool), stream));
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    return SIM_CALL(cuMemFreeAsync, deallocate(address, stream));
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
    return SIM_CALL(cuMemcpyHtoDAsync_v2, copy_to_device(to, from, size, stream));
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
    return SIM_CALL(cuMemcpyDtoHAsync_v2, copy_to_host(to, from, size, stream));
}
