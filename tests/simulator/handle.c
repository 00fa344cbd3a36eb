#include "handle.h"

#include <stdint.h>
#include <stdlib.h>

enum { KIND_SHIFT = 48, SLOT_SHIFT = 4 };

static sim_object **slots;
static size_t slot_count, slot_capacity;

void *sim_object_new(sim_kind kind, struct sim_device *device, size_t size)
{
    if (slot_count == slot_capacity) {
        size_t capacity = 2 * slot_capacity + 64;
        sim_object **grown = realloc(slots, capacity * sizeof(sim_object *));
        if (!grown)
            return NULL;
        slots = grown;
        slot_capacity = capacity;
    }
    sim_object *object = calloc(1, size);
    if (object) {
        *object = (sim_object){kind, device, slot_count};
        slots[slot_count++] = object;
    }
    return object;
}

void sim_object_free(sim_object *object)
{
    slots[object->slot] = NULL;
    free(object);
}

void *sim_handle(const sim_object *object, sim_kind kind)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (void *)((uintptr_t)kind << KIND_SHIFT | object->slot << SLOT_SHIFT);
}

void *sim_object_find(const void *handle, sim_kind kind)
{
    size_t slot = ((uintptr_t)handle ^ (uintptr_t)kind << KIND_SHIFT) >> SLOT_SHIFT;
    sim_object *object = slot < slot_count ? slots[slot] : NULL;
    sim_kind owner = kind == KIND_FUNCTION ? KIND_MODULE : kind;
    return object && object->kind == owner && sim_handle(object, kind) == handle ? object : NULL;
}

void *sim_object_next(sim_kind kind, const struct sim_device *device, size_t *cursor)
{
    while (*cursor < slot_count) {
        sim_object *object = slots[(*cursor)++];
        if (object && object->kind == kind && object->device == device)
            return object;
    }
    return NULL;
}
