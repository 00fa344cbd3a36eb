/* Fuzzes the Lua API. Each seed has a process of its own, so that a crash is reported and the others still run. */
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host.h"

static const char USAGE[] = "usage: test_fuzz [--device cuda] [--verbose] [FIRST_SEED [COUNT]]";

enum { USUAL_COUNT = 4 };

static int remove_file(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

/* Scripts save and load, by names with no folder in them, in one that is made for the seed. */
static bool passes(plan p, tally *t)
{
    char folder[] = "/tmp/tide-fuzz-XXXXXX";
    int status = 1;
    (void)snprintf(t->last_call, sizeof t->last_call, "none");
    pid_t child = mkdtemp(folder) ? fork() : -1;
    if (child == 0)
        exit(chdir(folder) == 0 && run_seed(p, t) ? 0 : 1);
    if (child < 0 || waitpid(child, &status, 0) < 0)
        perror("test_fuzz");
    nftw(folder, remove_file, 4, FTW_DEPTH | FTW_PHYS);
    if (status != 0)
        printf("FAIL seed %" PRId64 "%s%s; its last call was %s\n", p.seed, WIFSIGNALED(status) ? ": " : "",
               WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "", t->last_call);
    return status == 0;
}

int main(int count, char **words)
{
    plan p = {.device = "cpu"};
    int64_t numbers[2] = {1, USUAL_COUNT}, failed = 0;
    for (int i = 1, given = 0; i < count; i++) {
        if (strcmp(words[i], "--verbose") == 0) {
            p.is_verbose = true;
        } else if (strcmp(words[i], "--device") == 0 && i + 1 < count) {
            p.device = words[++i];
        } else if (given < 2 && (numbers[given] = strtoll(words[i], NULL, 10)) > 0 && numbers[given] < INT32_MAX) {
            numbers[1] = given++ == 0 ? 1 : numbers[1];
        } else {
            puts(USAGE);
            return 2;
        }
    }
    tally *t = mmap(NULL, sizeof *t, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (t == MAP_FAILED || setvbuf(stdout, NULL, _IOLBF, 0) != 0)
        return 1;
    for (p.seed = numbers[0]; p.seed < numbers[0] + numbers[1]; p.seed++)
        failed += !passes(p, t);
    printf("%" PRId64 " calls, of which %" PRId64 " succeeded\n", t->calls, t->successes);
    printf("%" PRId64 " passed, %" PRId64 " failed\n", numbers[1] - failed, failed);
    return failed > 0;
}
