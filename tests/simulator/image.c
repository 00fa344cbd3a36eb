#include "image.h"

#include <stdlib.h>
#include <string.h>

#define MAGIC "TIDESIM"

uint64_t sim_hash(uint64_t seed, const void *bytes, size_t size)
{
    uint64_t hash = seed ^ 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++) {
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    return hash;
}

static uint64_t header_checksum(const sim_image_header *header)
{
    return sim_hash(0, header, offsetof(sim_image_header, header_checksum));
}

sim_image_header *sim_image_new(const void *object, size_t size, int architecture, uint64_t toolchain)
{
    sim_image_header *image = malloc(sizeof *image + size);
    if (!image)
        return NULL;
    *image = (sim_image_header){
        MAGIC, size, (uint32_t)architecture, SIM_ASAN || SIM_UBSAN, toolchain, sim_hash(0, object, size), 0};
    image->header_checksum = header_checksum(image);
    memcpy(image + 1, object, size);
    return image;
}

bool sim_image_check(const void *image, size_t available, sim_image_header *header)
{
    if (available < sizeof *header || strncmp(image, MAGIC, sizeof MAGIC) != 0)
        return false;
    memcpy(header, image, sizeof *header);
    return header->header_checksum == header_checksum(header) && header->size <= available - sizeof *header &&
           header->object_checksum == sim_hash(0, (const char *)image + sizeof *header, header->size);
}
