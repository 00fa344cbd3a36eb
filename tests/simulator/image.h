/* A simulated cubin: a header, and then a shared object for the host. */
#ifndef SIM_IMAGE_H
#define SIM_IMAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    char magic[8];
    uint64_t size; /* Of the shared object. */
    uint32_t architecture, sanitized;
    uint64_t toolchain; /* A hash of the compiler, its flags and the prelude. */
    uint64_t object_checksum, header_checksum;
} sim_image_header;

uint64_t sim_hash(uint64_t seed, const void *bytes, size_t size);

/* Gives a new image, to be freed, or NULL. */
sim_image_header *sim_image_new(const void *object, size_t size, int architecture, uint64_t toolchain);

/* Copies out the header of an undamaged image. Reads at most `available` bytes, which need not be aligned. */
bool sim_image_check(const void *image, size_t available, sim_image_header *header);

#endif
