/* Files, as the system has them. Paths are UTF-8, no child process inherits a descriptor, and a failure sets errno. */
#ifndef TD_FILE_H
#define TD_FILE_H

#include <stdbool.h>
#include <stdint.h>

enum { TD_NOT_REGULAR = -2 };

/* A descriptor; or TD_NOT_REGULAR for a folder, a pipe or a device; or -1. */
int td_open_file(const char *path, int64_t *size);
/* The descriptor of a new file that is the user's alone, or -1. The name must be free. */
int td_create_file(const char *path);
bool td_close_file(int descriptor);

/* These give how many bytes they moved, which may be fewer than were asked for, or -1. Threads may read at once. */
int64_t td_read_at(int descriptor, void *buffer, int64_t bytes, int64_t offset);
int64_t td_write_at(int descriptor, const void *buffer, int64_t bytes, int64_t offset);

/* Replaces any file that has the new name. */
bool td_rename_file(const char *path, const char *new_path);
void td_remove_file(const char *path);
/* Makes a folder that is the user's alone, if it can. */
void td_make_folder(const char *path);

/* A number for the name of a temporary file, which another process or a later call is unlikely to get. */
uint64_t td_temporary_tag(void);

#endif
