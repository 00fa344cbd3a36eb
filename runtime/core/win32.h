/* What the files for Windows share. */
#ifndef TD_WIN32_H
#define TD_WIN32_H

#ifdef _WIN32
#include <stdbool.h>
#include <windows.h>

enum { TD_LONGEST_PATH = 2048 };

/* Converts a path that is UTF-8, or failing that in the user's code page, as getenv() and Lua's `arg` give them. */
bool td_widen(const char *path, wchar_t wide[TD_LONGEST_PATH]);
/* Sets errno from the system's last error, and gives -1. */
int td_set_errno(void);
/* A descriptor that owns what CreateFileW() gave, or -1. */
int td_descriptor_of(HANDLE file);
HANDLE td_handle_of(int descriptor);
#endif

#endif
