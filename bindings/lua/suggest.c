#include "suggest.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "core/util.h"

enum { LONGEST = 40 };

/* What NumPy, PyTorch or Torch7 call the same thing, where spelling alone would not find it. */
static const char *const ELSEWHERE[][2] = {
    /* clang-format off */
    {"axis", "dim"}, {"axes", "dim"}, {"ddof", "correction"}, {"ord", "p"},
    {"low", "min"}, {"high", "max"}, {"a_min", "min"}, {"a_max", "max"},
    {"learningRate", "lr"}, {"learning_rate", "lr"}, {"astype", "to"}, {"view", "reshape"},
    {"tolist", "totable"}, {"concatenate", "cat"}, {"concat", "cat"}, {"array", "tensor"},
    {"asarray", "tensor"}, {"as_tensor", "tensor"}, {"clip", "clamp"}, {"manual_seed", "seed"},
    {"manualSeed", "seed"}, {"mm", "matmul"}, {"mv", "matmul"}, {"bmm", "matmul"},
    {"ger", "outer"}, {"cmax", "maximum"}, {"cmin", "minimum"}, {"amax", "max"},
    {"amin", "min"}, {"power", "pow"}, {"multiply", "mul"}, {"divide", "div"},
    {"subtract", "sub"}, {"mod", "remainder"}, {"nElement", "numel"}, {"nelement", "numel"},
    {"repeat", "tile"}, {"repeatTensor", "tile"}, {"ravel", "flatten"}, {"expand_dims", "unsqueeze"},
    {"swapaxes", "transpose"}, {"identity", "eye"}, {"array_equal", "equal"}, {"take_along_axis", "gather"},
    {"float", "float32"}, {"double", "float64"}, {"half", "float16"}, {"long", "int64"},
    {"int", "int32"}, {"f32", "float32"}, {"f64", "float64"}, {"fp16", "float16"},
    {"fp32", "float32"}, {"bf16", "bfloat16"}, {"argwhere", "nonzero"}, {"legend", "labels"},
    /* clang-format on */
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

/* So that Torch7's maskedFill finds masked_fill, and its fill finds fill_. */
static bool differ_only_in_style(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "_");
        b += strspn(b, "_");
        if (tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return false;
        if (!*a)
            return true;
    }
}

void tl_consider(tl_suggestion *suggestion, const char *candidate)
{
    int distance =
        differ_only_in_style(suggestion->wanted, candidate) ? 0 : edit_distance(suggestion->wanted, candidate);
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
    if (suggestion->best && (size_t)suggestion->distance <= (strlen(suggestion->wanted) + 1) / 3)
        (void)snprintf(text.chars, sizeof text.chars, "; did you mean '%.40s'?", suggestion->best);
    return text;
}
