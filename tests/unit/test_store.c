#include "tests/unit/unit.h"

#include <stdlib.h>

#include "engine/debugger/debugger.h"

enum { ELEMENTS = 1024 };

/* x, then `length` Neg nodes in a row. */
static struct model *chain(int length)
{
    struct arena arena = { 0 };
    char **names = ARENA_NEW(&arena, char *, length + 1);
    Onnx__NodeProto *nodes = ARENA_NEW(&arena, Onnx__NodeProto, length);
    Onnx__NodeProto **list = ARENA_NEW(&arena, Onnx__NodeProto *, length);
    for (int i = 0; i <= length; i++)
        names[i] = arena_printf(&arena, "t%d", i);
    for (int i = 0; i < length; i++) {
        onnx__node_proto__init(list[i] = &nodes[i]);
        nodes[i].op_type = "Neg";
        nodes[i].n_input = nodes[i].n_output = 1;
        nodes[i].input = &names[i];
        nodes[i].output = &names[i + 1];
    }
    Onnx__ValueInfoProto input = ONNX__VALUE_INFO_PROTO__INIT, output = input;
    input.name = names[0];
    output.name = names[length];
    Onnx__GraphProto graph = ONNX__GRAPH_PROTO__INIT;
    graph.n_node = (size_t)length;
    graph.node = list;
    graph.n_input = graph.n_output = 1;
    graph.input = (Onnx__ValueInfoProto *[]){ &input };
    graph.output = (Onnx__ValueInfoProto *[]){ &output };
    Onnx__ModelProto proto = ONNX__MODEL_PROTO__INIT;
    proto.graph = &graph;

    uint8_t *bytes = arena_alloc(&arena, onnx__model_proto__get_packed_size(&proto), 1);
    struct model *model = model_open_bytes("chain", bytes, onnx__model_proto__pack(&proto, bytes),
                                           &(struct error){ 0 });
    arena_free(&arena);
    assert_non_null(model);
    return model;
}

static void count_move(void *moves)
{
    ++*(int64_t *)moves;
}

/* With room for 32 tensors, least-recently-used alone takes over 1,500,000 executions for this. */
static void going_back_through_a_long_run_costs_little(void **state)
{
    (void)state;
    enum { LENGTH = 10000 };
    struct error error;
    struct debugger debugger;
    debugger_init(&debugger, (struct settings){ .threads = 1,
                                                .memory = 32 * (ELEMENTS * sizeof(float) + 512) });
    assert_true(debugger_open(&debugger, chain(LENGTH), false, NULL, &error));
    const struct graph *graph = debugger.runtime->model->graph;
    struct value *x = tensor_from(NULL, DTYPE_F32, SHAPE(ELEMENTS), (float[ELEMENTS]){ 7 }, &error);
    assert_true(debugger_set_input(&debugger, graph->inputs[0], x, "x", FILL_LEGAL, &error));
    assert_true(debugger_move(&debugger, &(struct move){ .kind = MOVE_CONTINUE }, &error));

    int64_t moves = 0;
    debugger.tick = count_move;
    debugger.tick_context = &moves;
    for (int done = LENGTH - 1; done > 0; done--) {
        assert_true(
            debugger_move(&debugger, &(struct move){ .kind = MOVE_BACK, .count = 1 }, &error));
        assert_int_equal(debugger.stop.node->index, done - 1);
        struct value *value = debugger_value(&debugger, debugger.stop.node->outputs[0], &error);
        assert_int_equal(tensor_i64(value, 0), done % 2 ? -7 : 7);
        value_release(value);
    }
    assert_in_range(moves, LENGTH / 2, 10 * LENGTH);
    assert_true(debugger.pool.peak <= debugger.pool.budget);
    value_release(x);
    debugger_destroy(&debugger);
    assert_int_equal(debugger.pool.live, 0);
}

/* Rows are appended in place, so an earlier state that is taken up again must get a copy. */
static void appending_never_changes_a_tensor(void **state)
{
    (void)state;
    struct error error;
    struct value *rows[9] = { NULL },
                 *other = tensor_from(NULL, DTYPE_I64, SHAPE_SCALAR, &(int64_t){ -1 }, &error);
    for (int64_t i = 0; i < 8; i++) {
        struct value *row = tensor_from(NULL, DTYPE_I64, SHAPE_SCALAR, &i, &error);
        rows[i + 1] = tensor_append(NULL, rows[i], row, &error);
        value_release(row);
    }
    for (int64_t i = 1; i < 8; i++) {
        struct value *branch = tensor_append(NULL, rows[i], other, &error);
        assert_int_equal(tensor_i64(branch, i), -1);
        assert_int_equal(tensor_i64(rows[i + 1], i), i);
        value_release(branch);
    }
    values_release(rows, COUNT_OF(rows));
    value_release(other);
}

int test_store(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(going_back_through_a_long_run_costs_little),
        cmocka_unit_test(appending_never_changes_a_tensor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
