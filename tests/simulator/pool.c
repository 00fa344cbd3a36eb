#include "pool.h"

#include <string.h>

enum { ALLOCATION_GRAIN = 512, RESERVATION_GRAIN = 2 << 20 };

static size_t round_up(size_t size, size_t grain)
{
    return (size + grain - 1) / grain * grain;
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static void reserve(sim_pool *pool, size_t bytes)
{
    pool->object.device->reserved += bytes - pool->reserved;
    pool->reserved = bytes;
    pool->most_reserved = larger(pool->most_reserved, bytes);
}

static void trim(sim_pool *pool, size_t keep)
{
    if (keep < pool->reserved)
        reserve(pool, smaller(pool->reserved, round_up(larger(keep, pool->outstanding), RESERVATION_GRAIN)));
}

static void free_if_finished(sim_pool *pool)
{
    if (!pool->destroyed || pool->used)
        return;
    reserve(pool, 0);
    sim_pool **link = &pool->object.device->pools;
    while (*link != pool)
        link = &(*link)->next;
    *link = pool->next;
    sim_object_free(&pool->object);
}

sim_pool *sim_find_pool(CUmemoryPool handle)
{
    sim_pool *pool = sim_object_find(handle, KIND_POOL);
    if (pool && !pool->destroyed)
        return pool;
    sim_violation(0, "the pool is not live");
    return NULL;
}

bool sim_pool_take(sim_pool *pool, size_t size)
{
    const sim_device *device = pool->object.device;
    size_t room = smaller(pool->limit, device->capacity - device->reserved + pool->reserved);
    if (size > room || pool->occupied + round_up(size, ALLOCATION_GRAIN) > room)
        return false;
    pool->used += size;
    pool->most_used = larger(pool->most_used, pool->used);
    pool->occupied += round_up(size, ALLOCATION_GRAIN);
    pool->outstanding = larger(pool->outstanding, pool->occupied);
    if (pool->occupied > pool->reserved)
        reserve(pool, smaller(room, round_up(pool->occupied, RESERVATION_GRAIN)));
    return true;
}

void sim_pool_give_back(sim_pool *pool, size_t size)
{
    pool->used -= size;
    pool->occupied -= round_up(size, ALLOCATION_GRAIN);
    free_if_finished(pool);
}

void sim_pools_settle(sim_device *device)
{
    for (sim_pool *pool = device->pools; pool; pool = pool->next) {
        pool->outstanding = pool->occupied;
        trim(pool, pool->release_threshold);
    }
}

static CUresult create(CUmemoryPool *handle, const CUmemPoolProps *properties)
{
    static const CUmemPoolProps zero;
    if (!handle || !properties)
        return sim_violation(CUDA_ERROR_INVALID_VALUE, "an argument is null");
    if (properties->allocType != CU_MEM_ALLOCATION_TYPE_PINNED || properties->win32SecurityAttributes ||
        memcmp(properties->reserved, zero.reserved, sizeof zero.reserved) != 0)
        return sim_violation(CUDA_ERROR_INVALID_VALUE, "the type must be pinned, and unused fields zero");
    if (properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        return sim_violation(CUDA_ERROR_INVALID_VALUE, "the location must be a device");
    if (properties->handleTypes != CU_MEM_HANDLE_TYPE_NONE || properties->usage)
        return sim_violation(CUDA_ERROR_NOT_SUPPORTED, "shareable and special-purpose pools are not simulated");
    sim_device *device = sim_find_device(properties->location.id);
    if (!device)
        return CUDA_ERROR_INVALID_VALUE;
    sim_pool *pool = sim_object_new(KIND_POOL, device, sizeof *pool);
    if (!pool)
        return CUDA_ERROR_OUT_OF_MEMORY;
    pool->limit = properties->maxSize ? properties->maxSize : SIZE_MAX;
    pool->next = device->pools;
    device->pools = pool;
    sim_counters.pools++;
    *handle = sim_handle(&pool->object, KIND_POOL);
    return CUDA_SUCCESS;
}

static CUresult destroy(sim_pool *pool)
{
    if (!pool)
        return CUDA_ERROR_INVALID_VALUE;
    pool->destroyed = true;
    sim_counters.pools--;
    free_if_finished(pool);
    return CUDA_SUCCESS;
}

static CUresult set_attribute(sim_pool *pool, CUmemPool_attribute attribute, const uint64_t *value)
{
    if (!pool)
        return CUDA_ERROR_INVALID_VALUE;
    if (value && attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        pool->release_threshold = *value;
    else if (value && attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH && *value == 0)
        pool->most_reserved = pool->reserved;
    else if (value && attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH && *value == 0)
        pool->most_used = pool->used;
    else
        return sim_violation(CUDA_ERROR_INVALID_VALUE, "attribute %d cannot be set to that", attribute);
    return CUDA_SUCCESS;
}

static CUresult get_attribute(const sim_pool *pool, CUmemPool_attribute attribute, uint64_t *value)
{
    if (!pool)
        return CUDA_ERROR_INVALID_VALUE;
    if (!value || attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD || attribute > CU_MEMPOOL_ATTR_USED_MEM_HIGH)
        return sim_violation(CUDA_ERROR_INVALID_VALUE, "attribute %d is unknown or the pointer is null", attribute);
    const size_t values[] = {
        [CU_MEMPOOL_ATTR_RELEASE_THRESHOLD] = pool->release_threshold,
        [CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT] = pool->reserved,
        [CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH] = pool->most_reserved,
        [CU_MEMPOOL_ATTR_USED_MEM_CURRENT] = pool->used,
        [CU_MEMPOOL_ATTR_USED_MEM_HIGH] = pool->most_used,
    };
    *value = values[attribute];
    return CUDA_SUCCESS;
}

static CUresult trim_to(sim_pool *pool, size_t keep)
{
    if (!pool)
        return CUDA_ERROR_INVALID_VALUE;
    trim(pool, keep);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    return SIM_CALL(cuMemPoolCreate, create(pool, properties));
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    return SIM_CALL(cuMemPoolDestroy, destroy(sim_find_pool(pool)));
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    return SIM_CALL(cuMemPoolSetAttribute, set_attribute(sim_find_pool(pool), attribute, value));
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    return SIM_CALL(cuMemPoolGetAttribute, get_attribute(sim_find_pool(pool), attribute, value));
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep)
{
    return SIM_CALL(cuMemPoolTrimTo, trim_to(sim_find_pool(pool), keep));
}
