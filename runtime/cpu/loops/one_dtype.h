/* One step of each_dtype.h. */
#include TEMPLATE

#undef DTYPE
#undef T
#undef LOWEST
#undef HIGHEST
