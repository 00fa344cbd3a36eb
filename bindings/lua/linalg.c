#include "module.h"

const tl_entry tl_linalg_entries[] = {{0}};
