#include "engine/analysis/cases/predict.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/debugger/load_inputs.h"

struct prediction {
    struct debugger *debugger;
    const struct graph *graph;
    struct arena *arena;
    struct text *notes;
    struct error *error;
    bool probabilities;
    struct predict_result *result;
};

static struct value *lend(const struct prediction *prediction, struct value *value)
{
    return value_lend(prediction->arena, value, prediction->error);
}

static struct value *new_rows(const struct prediction *prediction, const struct value *like,
                              int64_t rows)
{
    struct shape shape = like->shape;
    shape.dims[0] = rows;
    return tensor_new(&prediction->debugger->pool, like->dtype, &shape, prediction->error);
}

static void copy_rows(struct value *target, int64_t to, const struct value *source, int64_t from,
                      int64_t rows)
{
    int64_t size = shape_product(&source->shape, 1, source->shape.rank);
    if (size)
        memcpy(tensor_at(target, to * size), tensor_at(source, from * size),
               (size_t)(rows * size) * dtype_size(source->dtype));
}

/* A row for each map, as it was before ZipMap. */
static struct value *unzip(struct prediction *prediction, const struct value *maps)
{
    struct value *const *first = maps->count ? maps->items[0]->items : NULL;
    int64_t width = first ? first[MAP_KEYS]->count : 0;
    struct value *matrix =
        lend(prediction, tensor_new(&prediction->debugger->pool, DTYPE_F32,
                                    SHAPE(maps->count, width), prediction->error));
    if (!matrix || !first)
        return matrix;
    for (int64_t i = 0; i < maps->count; i++) {
        const struct value *row = maps->items[i]->items[MAP_VALUES];
        if (row->count != width || !value_is_real(row)) {
            error_set(prediction->error, ERROR_USAGE, "its maps do not hold a number per class");
            return NULL;
        }
        convert(DTYPE_F32, tensor_at(matrix, i * width), row->dtype, row->data, width);
    }
    prediction->result->classes = lend(prediction, value_retain(first[MAP_KEYS]));
    return prediction->result->classes ? matrix : NULL;
}

static struct value *fetch_output(const struct prediction *prediction, int index)
{
    return lend(prediction, debugger_value(prediction->debugger, prediction->graph->outputs[index],
                                           prediction->error));
}

static bool expect_classifier(const struct prediction *prediction)
{
    const struct edge *first = prediction->graph->outputs[0];
    enum dtype dtype = prediction->debugger->runtime->facts->of[first->id].dtype;
    if (!dtype) {
        const struct value *labels = fetch_output(prediction, 0);
        if (!labels)
            return false;
        dtype = labels->dtype;
    }
    if (dtype_is_float(dtype))
        return error_fail(prediction->error, ERROR_USAGE,
                          "the model is not a classifier: its first output, \"%s\", is %s and not "
                          "labels; `predict` shows it",
                          first->name, dtype_name(dtype));
    return prediction->graph->output_count > 1 ||
           error_fail(prediction->error, ERROR_USAGE,
                      "the model gives only labels, and has no second output for probabilities");
}

/* The answer for the inputs that are loaded. */
static struct value *evaluate(struct prediction *prediction)
{
    if (prediction->probabilities && !expect_classifier(prediction))
        return NULL;
    struct value *value = fetch_output(prediction, prediction->probabilities);
    if (value && value->kind == VALUE_SEQUENCE &&
        (!value->count || value->items[0]->kind == VALUE_MAP))
        return unzip(prediction, value);
    if (!value || value->kind != VALUE_TENSOR || prediction->probabilities)
        return value;
    bool single = !value->shape.rank || (value->shape.rank == 2 && value->shape.dims[1] == 1);
    return single ? lend(prediction, tensor_view(value, SHAPE(value->count), 0, prediction->error))
                  : value;
}

/* Loads `size` rows from `first` on. Past the file's end, its last row is repeated. */
static bool load_chunk(struct prediction *prediction, const struct value *const *inputs,
                       const char *path, int64_t first, int64_t size)
{
    for (int i = 0; i < prediction->graph->input_count; i++) {
        if (!inputs[i])
            continue;
        struct value *chunk = new_rows(prediction, inputs[i], size);
        for (int64_t row = 0; chunk && row < size; row++)
            copy_rows(chunk, row, inputs[i], min_i64(first + row, inputs[i]->shape.dims[0] - 1), 1);
        bool ok = chunk && tensor_seal(chunk, prediction->error) &&
                  debugger_set_input(prediction->debugger, prediction->graph->inputs[i], chunk,
                                     label_printf("%.150s, from row %" PRId64, path, first).text,
                                     FILL_LEGAL, prediction->error);
        value_release(chunk);
        if (!ok)
            return false;
    }
    return true;
}

static bool expect_rows(const struct prediction *prediction, const struct value *part,
                        const struct value *all, int64_t size)
{
    struct shape shape = all ? all->shape : part->shape;
    shape.dims[0] = size;
    return (part->kind == VALUE_TENSOR && part->shape.rank && shape_equal(&shape, &part->shape) &&
            (!all || all->dtype == part->dtype)) ||
           error_fail(prediction->error, ERROR_USAGE,
                      "the model takes %s at a time and gives %s, which is not one row for each",
                      label_plural(size, "row").text, label_value(part).text);
}

static struct value *evaluate_in_chunks(struct prediction *prediction,
                                        const struct value *const *inputs, const char *path,
                                        int64_t rows, int64_t size)
{
    struct value *all = NULL;
    for (int64_t first = 0; first < rows; first += size) {
        if (machine_cancelled(&prediction->debugger->machine)) {
            (void)error_interrupted(prediction->error);
            return NULL;
        }
        const struct value *part =
            load_chunk(prediction, inputs, path, first, size) ? evaluate(prediction) : NULL;
        if (!part && prediction->error->node)
            error_append(prediction->error,
                         "\n    with the rows from %" PRId64 " on, which stay loaded", first);
        if (!part || !expect_rows(prediction, part, all, size) ||
            (!all && !(all = lend(prediction, new_rows(prediction, part, rows)))))
            return NULL;
        copy_rows(all, first, part, 0, min_i64(size, rows - first));
    }
    text_printf(prediction->notes,
                "the model takes %s at a time, and the last of them stay loaded\n",
                label_plural(size, "row").text);
    return all && tensor_seal(all, prediction->error) ? all : NULL;
}

/* The size at which the model has fixed a batch axis that the file does not match, or 0. */
static int64_t chunk_size(const struct graph *graph, const struct value *const *inputs,
                          int64_t *rows)
{
    for (int i = 0; i < graph->input_count; i++) {
        const struct fact *declared = graph->inputs[i]->declared;
        if (inputs[i] && inputs[i]->kind == VALUE_TENSOR && declared && declared->rank > 0 &&
            dim_known(declared->dims[0]) && declared->dims[0].size != inputs[i]->shape.dims[0]) {
            *rows = inputs[i]->shape.dims[0];
            return declared->dims[0].size;
        }
    }
    return 0;
}

static struct value *evaluate_file(struct prediction *prediction, const char *path)
{
    const struct graph *graph = prediction->graph;
    const struct value **inputs = debugger_read_rows(prediction->debugger, path, prediction->arena,
                                                     prediction->notes, prediction->error);
    if (!inputs)
        return NULL;
    prediction->result->read_file = true;
    int64_t rows = 0, size = chunk_size(graph, inputs, &rows);
    for (int i = 0; i < graph->input_count; i++) {
        const struct value *input = inputs[i];
        if (input && size &&
            (input->kind != VALUE_TENSOR || !input->shape.rank || input->shape.dims[0] != rows ||
             !rows)) {
            error_set(prediction->error, ERROR_USAGE,
                      "\"%s\" is %s, and cannot be fed %s at a time", graph->inputs[i]->name,
                      label_value(input).text, label_plural(size, "row").text);
            return NULL;
        }
        if (input && !size &&
            !debugger_give_input(prediction->debugger, graph->inputs[i], input, path,
                                 prediction->notes, prediction->error))
            return NULL;
    }
    return size ? evaluate_in_chunks(prediction, inputs, path, rows, size) : evaluate(prediction);
}

static bool sums_to_one(const struct value *matrix)
{
    int64_t width = matrix->shape.rank == 2 && value_is_real(matrix) ? matrix->shape.dims[1] : 0;
    for (int64_t row = 0; width && row < matrix->count; row += width) {
        double sum = 0;
        for (int64_t i = row; i < row + width; i++)
            sum += tensor_f64(matrix, i) < -1e-3 ? INFINITY : tensor_f64(matrix, i);
        if (fabs(sum - 1) > 1e-2)
            return false;
    }
    return true;
}

bool predict_run(struct debugger *debugger, struct predict_request request, struct arena *arena,
                 struct text *notes, struct predict_result *result, struct error *error)
{
    struct prediction prediction = { .debugger = debugger,
                                     .graph = debugger->runtime->model->graph,
                                     .arena = arena,
                                     .notes = notes,
                                     .error = error,
                                     .probabilities = request.probabilities,
                                     .result = result };
    *result = (struct predict_result){ 0 };
    if (!prediction.graph->output_count)
        return error_fail(error, ERROR_USAGE, "the model has no outputs");
    result->values =
        *request.path ? evaluate_file(&prediction, request.path) : evaluate(&prediction);
    if (result->values && request.probabilities && !sums_to_one(result->values))
        text_add(notes, "these are scores, not probabilities that sum to 1\n");
    return result->values != NULL;
}
