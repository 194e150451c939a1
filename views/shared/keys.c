#include "views/shared/keys.h"

/* clang-format off */
static const struct binding in_graph[] = {
    { { PRESS_ENTER }, REQUEST_OPEN, KEYS_GRAPH, "open", "show the tensor, or open the scope" },
    { { 'b' }, REQUEST_BREAK, KEYS_GRAPH, "break", "set or remove a breakpoint" },
    { { '/' }, REQUEST_SEARCH, KEYS_GRAPH, "search", "search by name, operator, shape, #12 or pattern" },
    { { ' ' }, REQUEST_FOLD, KEYS_GRAPH, "fold", "fold or open a scope, subgraph or function" },
    { { PRESS_LEFT, 'h' }, REQUEST_LEFT, KEYS_GRAPH, NULL, "fold, or go to the scope around" },
    { { PRESS_RIGHT, 'l' }, REQUEST_RIGHT, KEYS_GRAPH, NULL, "open" },
    { { '-' }, REQUEST_FOLD_ALL, KEYS_GRAPH, NULL, "fold everything" },
    { { '+', '=' }, REQUEST_UNFOLD_ALL, KEYS_GRAPH, NULL, "open everything" },
    { { PRESS_TAB }, REQUEST_NEXT_PORT, KEYS_GRAPH, "choose tensor", "choose among the node's tensors" },
    { { PRESS_BACK_TAB }, REQUEST_FORMER_PORT, KEYS_GRAPH, NULL, "the same, backwards" },
    { { '[' }, REQUEST_PRODUCER, KEYS_GRAPH, "producer", "go to the producer of the chosen input" },
    { { ']' }, REQUEST_READER, KEYS_GRAPH, "reader", "go to the first reader of the chosen output" },
    { { '}' }, REQUEST_SIBLING, KEYS_GRAPH, NULL, "go on to its next reader" },
    { { 'u' }, REQUEST_UNTIL, KEYS_GRAPH, "run to here", "run up to the selected node" },
    { { '.' }, REQUEST_POSITION, KEYS_GRAPH, "position", "go to where the run stands" },
    { { 'a' }, REQUEST_CONSTANTS, KEYS_GRAPH, "constants", "show or hide constants and shape arithmetic" },
    { { 't' }, REQUEST_OTHER_TIMES, KEYS_GRAPH, NULL, "our times, or onnxruntime's from `profile ort`" },
    { { 'd' }, REQUEST_DETAIL, KEYS_GRAPH, "details", "show or hide the details" },
    { { 'J' }, REQUEST_DETAIL_DOWN, KEYS_GRAPH, NULL, "scroll the details down" },
    { { 'K' }, REQUEST_DETAIL_UP, KEYS_GRAPH, NULL, "scroll the details up" },
    { .request = REQUEST_NONE },
};

static const struct binding in_tensor[] = {
    { { PRESS_TAB, 'v' }, REQUEST_NEXT_MODE, KEYS_TENSOR, "picture", "heat map, values, tiles, image or histogram" },
    { { PRESS_BACK_TAB, 'V' }, REQUEST_FORMER_MODE, KEYS_TENSOR, NULL, "the same, backwards" },
    { { ']', '>' }, REQUEST_NEXT_PLANE, KEYS_TENSOR, "next plane", "the next plane, such as the next channel" },
    { { PRESS_ESCAPE }, REQUEST_BACK, KEYS_TENSOR, "back", "go back" },
    { { '[', '<' }, REQUEST_FORMER_PLANE, KEYS_TENSOR, NULL, "the plane before" },
    { { 'i' }, REQUEST_INDEX, KEYS_TENSOR, "index", "go to an index, such as 0,3,12,-1" },
    { { '!' }, REQUEST_NONFINITE, KEYS_TENSOR, "next NaN", "go to the next NaN or Inf" },
    { { '+', '=' }, REQUEST_LARGEST, KEYS_TENSOR, "max", "go to the largest value" },
    { { '-' }, REQUEST_SMALLEST, KEYS_TENSOR, "min", "go to the smallest value" },
    { { 'x' }, REQUEST_AXIS_ACROSS, KEYS_TENSOR, "axis across", "choose the axis that runs across" },
    { { 'y' }, REQUEST_AXIS_DOWN, KEYS_TENSOR, "axis down", "choose the axis that runs down" },
    { { 't' }, REQUEST_TRANSPOSE, KEYS_TENSOR, NULL, "swap the two" },
    { { 'F' }, REQUEST_FORMAT, KEYS_TENSOR, "format", "numbers: short, fixed, scientific, exact or bits" },
    { { 'p' }, REQUEST_PIN, KEYS_TENSOR, "pin", "keep this tensor while the run steps" },
    { { 'e' }, REQUEST_EXPRESSION, KEYS_TENSOR, "expression", "show an expression" },
    { { PRESS_ENTER }, REQUEST_OPEN, KEYS_TENSOR, "node", "go to its node in the graph" },
    { .request = REQUEST_NONE },
};

static const struct binding in_tables[] = {
    { { PRESS_ENTER }, REQUEST_OPEN, KEYS_TABLE | KEYS_PAGE, "open", "go to the row's node or tensor" },
    { { 'v', PRESS_TAB }, REQUEST_NEXT_MODE, KEYS_PROFILE, "group", "Profile: by node, operator or scope" },
    { { 'v' }, REQUEST_DIFFERENCE, KEYS_DIFF, "heat map", "Diff: a heat map of the row's difference" },
    { { 'M' }, REQUEST_MEASURE, KEYS_PROFILE, "measure", "Profile: measure again" },
    { { 'D' }, REQUEST_MEASURE, KEYS_PROBLEMS, "diagnose", "Problems: run and watch everything" },
    { { 'F' }, REQUEST_FIX, KEYS_PROBLEMS, "fix", "Problems: repair the selected finding" },
    { { '/' }, REQUEST_SEARCH, KEYS_TABLE, "filter", "filter by words, globs and sizes, as in: conv f32 >1M" },
    { { '>', PRESS_RIGHT, 'l' }, REQUEST_RIGHT, KEYS_TABLE, "sort", "sort by the next column" },
    { { '<', PRESS_LEFT, 'h' }, REQUEST_LEFT, KEYS_TABLE, NULL, "sort by the column before" },
    { { 'I' }, REQUEST_REVERSE, KEYS_TABLE, "invert", "invert the order" },
    { .request = REQUEST_NONE },
};

static const struct binding anywhere[] = {
    { { PRESS_UP, 'k' }, REQUEST_UP, KEYS_EVERYWHERE, NULL, "up" },
    { { PRESS_DOWN, 'j' }, REQUEST_DOWN, KEYS_EVERYWHERE, NULL, "down" },
    { { PRESS_LEFT, 'h' }, REQUEST_LEFT, KEYS_EVERYWHERE, NULL, "left" },
    { { PRESS_RIGHT, 'l' }, REQUEST_RIGHT, KEYS_EVERYWHERE, NULL, "right" },
    { { PRESS_PAGE_UP, CONTROL('B'), CONTROL('U') }, REQUEST_PAGE_UP, KEYS_EVERYWHERE, NULL, "a page up" },
    { { PRESS_PAGE_DOWN, CONTROL('F'), CONTROL('D') }, REQUEST_PAGE_DOWN, KEYS_EVERYWHERE, NULL, "a page down" },
    { { PRESS_HOME, 'g' }, REQUEST_FIRST, KEYS_EVERYWHERE, NULL, "to the start" },
    { { PRESS_END, 'G' }, REQUEST_LAST, KEYS_EVERYWHERE, NULL, "to the end" },
    { { PRESS_ESCAPE, PRESS_BACKSPACE }, REQUEST_BACK, KEYS_EVERYWHERE, "back", "end a search, or go back from a jump" },
    { { '/' }, REQUEST_SEARCH, KEYS_EVERYWHERE, "search", "search; then n and N lead to the other matches" },
    { { ':' }, REQUEST_PROMPT, KEYS_EVERYWHERE, NULL, "type commands; Tab completes, and Esc leaves" },
    { { 'o' }, REQUEST_CONSOLE, KEYS_EVERYWHERE, "console", "all that the commands have printed" },
    { { 'm' }, REQUEST_MOUSE, KEYS_EVERYWHERE, NULL, "take the mouse, or leave it for selecting text" },
    { { CONTROL('C') }, REQUEST_INTERRUPT, KEYS_EVERYWHERE, NULL, "stop the work in hand" },
    { { '?' }, REQUEST_HELP, KEYS_EVERYWHERE, NULL, "this help" },
    { { 'q' }, REQUEST_QUIT, KEYS_EVERYWHERE, NULL, "quit" },
    { .request = REQUEST_NONE },
};
/* clang-format on */

const struct binding_group binding_groups[] = {
    { "Graph", in_graph },
    { "Tensor", in_tensor },
    { "Tables", in_tables },
    { "Everywhere", anywhere },
    { 0 },
};

enum request keys_request(unsigned key_sets, int32_t key)
{
    for (const struct binding_group *group = binding_groups; group->title; group++)
        for (const struct binding *binding = group->bindings; binding->request; binding++)
            for (size_t i = 0; binding_is_in(binding, key_sets) && i < COUNT_OF(binding->keys); i++)
                if (binding->keys[i] == key)
                    return binding->request;
    return REQUEST_NONE;
}

struct label label_key(int32_t key)
{
    static const struct {
        int32_t key;
        const char *name;
    } names[] = {
        { ' ', "Space" },
        { PRESS_TAB, "Tab" },
        { PRESS_ENTER, "Enter" },
        { PRESS_ESCAPE, "Esc" },
        { PRESS_BACKSPACE, "Backspace" },
        { PRESS_UP, "Up" },
        { PRESS_DOWN, "Down" },
        { PRESS_LEFT, "Left" },
        { PRESS_RIGHT, "Right" },
        { PRESS_PAGE_UP, "PgUp" },
        { PRESS_PAGE_DOWN, "PgDn" },
        { PRESS_HOME, "Home" },
        { PRESS_END, "End" },
        { PRESS_BACK_TAB, "Shift-Tab" },
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i].key == key)
            return label_printf("%s", names[i].name);
    return key < ' ' ? label_printf("Ctrl-%c", key + '@') : label_printf("%c", key);
}
