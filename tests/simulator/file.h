/* Whole files. */
#ifndef SIM_FILE_H
#define SIM_FILE_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    char chars[PATH_MAX];
} sim_path;

/* Gives the contents with a zero byte after them, to be freed, or NULL. */
char *sim_read_file(const char *path, size_t *size);

/* Writes a file of a new name in `folder`, or in the temporary folder if that is NULL. Leaves none if it fails. */
bool sim_write_new_file(const char *folder, const void *bytes, size_t size, sim_path *path);

#endif
