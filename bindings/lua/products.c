#include "module.h"

const tl_entry tl_product_entries[] = {{0}};
