/* Products and linear algebra. A part of tide.h, which is the header to include. */
#ifndef TIDE_ALGEBRA_H
#define TIDE_ALGEBRA_H

#endif
