/* Handles are numbers that are never reused, so that a stale one is always recognised. */
#ifndef SIM_HANDLE_H
#define SIM_HANDLE_H

#include <stddef.h>

typedef enum {
    KIND_STREAM = 1,
    KIND_POOL,
    KIND_MODULE,
    KIND_FUNCTION,
    KIND_PROGRAM,
    KIND_BLAS,
    KIND_SOLVER,
    KIND_EIGH_SETTINGS,
    KIND_SVD_SETTINGS
} sim_kind;

/* The first member of every object that has a handle. */
typedef struct {
    sim_kind kind;
    struct sim_device *device;
    size_t slot;
} sim_object;

/* Gives a zeroed object of `size` bytes, or NULL. */
void *sim_object_new(sim_kind kind, struct sim_device *device, size_t size);
void sim_object_free(sim_object *object);

/* A module has two handles: its own, and its kernel's as KIND_FUNCTION. */
void *sim_handle(const sim_object *object, sim_kind kind);

/* Gives the live object, or NULL. */
void *sim_object_find(const void *handle, sim_kind kind);

/* Gives the next live object of a kind and device, or NULL. `cursor` starts at 0. */
void *sim_object_next(sim_kind kind, const struct sim_device *device, size_t *cursor);

#endif
