#include "suggest.h"

#include <stdio.h>
#include <string.h>

#include "core/util.h"

enum { LONGEST = 40 };

/* What NumPy, PyTorch or Torch7 call the same thing, where spelling alone would not find it. */
static const char *const ELSEWHERE[][2] = {
    {"axis", "dim"},        {"axes", "dim"},       {"ddof", "correction"}, {"ord", "p"},        {"low", "min"},
    {"high", "max"},        {"arange", "range"},   {"astype", "to"},       {"view", "reshape"}, {"tolist", "totable"},
    {"concatenate", "cat"}, {"array", "tensor"},   {"clip", "clamp"},      {"dim", "ndim"},     {"manual_seed", "seed"},
    {"float", "float32"},   {"double", "float64"}, {"half", "float16"},    {"long", "int64"},   {"int", "int32"},
};

/* The fewest insertions, deletions, replacements and swaps of neighbours that turn one name into the other. */
static int edit_distance(const char *a, const char *b)
{
    int rows = (int)strnlen(a, LONGEST), columns = (int)strnlen(b, LONGEST);
    int64_t cost[LONGEST + 1][LONGEST + 1];
    for (int i = 0; i <= rows; i++)
        for (int j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            cost[i][j] =
                td_min(td_min(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = td_min(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    return (int)cost[rows][columns];
}

void tl_consider(tl_suggestion *suggestion, const char *candidate)
{
    int distance = edit_distance(suggestion->wanted, candidate);
    for (int i = 0; i < TD_COUNT(ELSEWHERE); i++)
        if (strcmp(suggestion->wanted, ELSEWHERE[i][0]) == 0 && strcmp(candidate, ELSEWHERE[i][1]) == 0)
            distance = 0;
    /* Ties go by the alphabet, since the order of a table's keys changes from run to run. */
    if (!suggestion->best || distance < suggestion->distance ||
        (distance == suggestion->distance && strcmp(candidate, suggestion->best) < 0)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

td_text tl_suggestion_text(const tl_suggestion *suggestion)
{
    td_text text = {""};
    if (suggestion->best && (size_t)suggestion->distance <= 1 + strlen(suggestion->wanted) / 3)
        (void)snprintf(text.chars, sizeof text.chars, "; did you mean '%.40s'?", suggestion->best);
    return text;
}
