#include "cpu/compound.h"

/* `whole` has an element for every position. */
typedef struct link {
    td_link kind;
    uint8_t whole, other;
} link;

static link link_from(const td_instruction *at, int side)
{
    td_link kind = at->what == TD_OP_add                               ? TD_LINK_add
                   : at->what == TD_OP_mul || at->what == TD_OP_square ? TD_LINK_mul
                   : at->what == TD_OP_sub                             ? (side ? TD_LINK_from : TD_LINK_sub)
                   : at->what == TD_OP_div                             ? (side ? TD_LINK_over : TD_LINK_div)
                                                                       : TD_LINK_none;
    return (link){at->code == TD_APPLY ? kind : TD_LINK_none, at->arguments[side], at->arguments[!side]};
}

/* The side of two arguments that a loop takes whole. */
static int whole_side(const td_instruction *at, const td_usage *usages)
{
    return usages[at->arguments[0]].is_uniform && !usages[at->arguments[1]].is_uniform;
}

/* The link that makes a value, if its one user may do that on the way. */
static link inner_link(const td_instruction *all, const td_usage *usages, uint8_t value)
{
    if (usages[value].users != 1 || usages[value].is_compound || all[value].code != TD_APPLY)
        return (link){TD_LINK_none, value, value};
    return link_from(&all[value], whole_side(&all[value], usages));
}

/* `wholes` has a bit for each input that the loop takes whole even if it is uniform. */
static void use_loop(td_usage *usages, int i, td_loop loop, const uint8_t *inputs, unsigned wholes)
{
    td_usage *usage = &usages[i];
    usage->loop = loop;
    usage->input_count = TIDE_MAX_ARITY;
    usage->single_inputs = 0;
    for (int a = 0; a < TIDE_MAX_ARITY; a++) {
        usage->inputs[a] = inputs[a];
        usage->single_inputs |= (uint8_t)((usages[inputs[a]].is_uniform && !(wholes >> a & 1)) << a);
    }
}

static void absorb(td_usage *usages, int i, uint8_t inner)
{
    usages[i].is_compound = usages[inner].is_absorbed = true;
}

static bool find_blend(const td_compound_loops *loops, const td_instruction *all, td_usage *usages, int i)
{
    const td_instruction *at = &all[i];
    if (at->what != TD_OP_add && at->what != TD_OP_sub)
        return false;
    link left = inner_link(all, usages, at->arguments[0]), right = inner_link(all, usages, at->arguments[1]);
    if (left.kind != TD_LINK_mul || right.kind != TD_LINK_mul)
        return false;
    td_loop loop = loops->blends[at->what == TD_OP_sub][usages[left.other].is_uniform][usages[right.other].is_uniform];
    use_loop(usages, i, loop, (const uint8_t[]){left.whole, left.other, right.whole, right.other}, 1 + 4);
    absorb(usages, i, at->arguments[0]);
    absorb(usages, i, at->arguments[1]);
    return true;
}

static bool use_pair(const td_compound_loops *loops, td_usage *usages, int i, link first, td_link then, uint8_t last)
{
    bool takes_last = then != TD_LINK_none && then != TD_LINK_square, is_single = takes_last && usages[last].is_uniform;
    td_loop loop = loops->pairs[first.kind][usages[first.other].is_uniform][then][is_single];
    if (loop)
        use_loop(usages, i, loop,
                 (const uint8_t[]){first.whole, first.other, takes_last ? last : first.whole, first.whole}, 1);
    return loop != NULL;
}

static void find_pair(const td_compound_loops *loops, const td_instruction *all, td_usage *usages, int i)
{
    for (int side = 0; side < 2; side++) {
        link then = td_is_square(&all[i]) ? (link){TD_LINK_square, all[i].arguments[0], 0} : link_from(&all[i], side);
        if (use_pair(loops, usages, i, inner_link(all, usages, then.whole), then.kind, then.other)) {
            absorb(usages, i, then.whole);
            return;
        }
    }
    link alone = link_from(&all[i], whole_side(&all[i], usages));
    use_pair(loops, usages, i, alone, TD_LINK_none, 0);
}

static void find_choice(const td_compound_loops *loops, const td_instruction *all, td_usage *usages, int i)
{
    const uint8_t *arguments = all[i].arguments;
    bool is_where = all[i].what == TD_OP_where;
    uint8_t condition = arguments[!is_where], yes = arguments[is_where ? 1 : 2], no = arguments[is_where ? 2 : 0];
    const td_instruction *test = &all[condition];
    if (test->code != TD_APPLY || test->what < TD_OP_eq || test->what > TD_OP_ge || usages[condition].users != 1 ||
        all[test->arguments[0]].dtype != all[i].dtype)
        return;
    static const uint8_t mirrored[] = {TD_OP_eq, TD_OP_ne, TD_OP_gt, TD_OP_ge, TD_OP_lt, TD_OP_le};
    bool both_vary = !usages[test->arguments[0]].is_uniform && !usages[test->arguments[1]].is_uniform;
    int side = both_vary ? test->what >= TD_OP_gt : whole_side(test, usages);
    int op = side ? mirrored[test->what - TD_OP_eq] : test->what;
    uint8_t in[] = {test->arguments[side], test->arguments[!side], op == TD_OP_ne ? no : yes,
                    op == TD_OP_ne ? yes : no};
    td_loop loop = loops->choices[op == TD_OP_ne ? 0 : op - TD_OP_eq][usages[in[1]].is_uniform]
                                 [usages[in[2]].is_uniform][usages[in[3]].is_uniform];
    use_loop(usages, i, loop, in, 1);
    absorb(usages, i, condition);
}

void td_find_compound(const td_loops *loops, const td_instruction *instructions, td_usage *usages, int i)
{
    const td_instruction *at = &instructions[i];
    if (at->code != TD_APPLY || (at->dtype != TIDE_FLOAT32 && at->dtype != TIDE_FLOAT64))
        return;
    const td_compound_loops *compounds = &loops->compounds[at->dtype == TIDE_FLOAT64];
    if (at->what == TD_OP_where || at->what == TD_OP_masked_fill)
        find_choice(compounds, instructions, usages, i);
    else if (link_from(at, 0).kind != TD_LINK_none && !find_blend(compounds, instructions, usages, i))
        find_pair(compounds, instructions, usages, i);
}
