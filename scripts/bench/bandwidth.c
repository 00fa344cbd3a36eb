/* The memory floor: prints the best read and copy rates on all cores, in bytes moved per second. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { COUNT = 1 << 26, ROUNDS = 15, HUGE_PAGE = 1 << 21 };

static unsigned *filled(void)
{
    unsigned *words = aligned_alloc(HUGE_PAGE, COUNT * sizeof *words);
    if (!words)
        exit(1);
    madvise(words, COUNT * sizeof *words, MADV_HUGEPAGE);
    for (long i = 0; i < COUNT; i++)
        words[i] = (unsigned)i;
    return words;
}

int main(void)
{
    unsigned *from = filled(), *to = filled(), total = 0;
    double read = 1e9, copy = 1e9;
    for (int round = 0; round < ROUNDS; round++) {
        double start = omp_get_wtime();
#pragma omp parallel for simd reduction(+ : total)
        for (long i = 0; i < COUNT; i++)
            total += from[i];
        double middle = omp_get_wtime();
#pragma omp parallel for simd
        for (long i = 0; i < COUNT; i++)
            to[i] = from[i] + total;
        double end = omp_get_wtime();
        if (middle - start < read)
            read = middle - start;
        if (end - middle < copy)
            copy = end - middle;
    }
    printf("%.4e %.4e %u\n", 4.0 * COUNT / read, 8.0 * COUNT / copy, to[total % COUNT]);
    return 0;
}
