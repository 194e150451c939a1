/* Crops a candidate's inputs. A crop counts only if the model is as valid afterwards as before,
 * since a model that the crop has broken fails for another reason. */
#include <math.h>
#include <string.h>

#include "engine/analysis/reduce/reducer.h"
#include "engine/edit/cut.h"
#include "engine/edit/edit.h"

/* Which other axes of the same size are cropped with one. Those of the same name always are. */
enum company { SAME_SIZE, SAME_PLACE, ALONE, COMPANY_COUNT };

struct crop {
    int input, axis;
    enum company company;
    int64_t size; /* the new one */
    bool keeps_end;
};

struct cropper {
    struct reducer *reducer;
    size_t problems; /* that inference finds in the best candidate */
    bool computes;   /* we can run it */
};

static const struct dim *declared_dim(const struct model *model, int input, int axis)
{
    const struct fact *declared = model->graph->inputs[input]->declared;
    return declared && axis < declared->rank ? &declared->dims[axis] : NULL;
}

static int rank_of(const struct value *value)
{
    return value->kind == VALUE_TENSOR ? value->shape.rank : 0;
}

static bool is_cropped(const struct backend_trial *best, const struct crop *crop, int input,
                       int axis)
{
    if (!crop ||
        best->inputs[input]->shape.dims[axis] != best->inputs[crop->input]->shape.dims[crop->axis])
        return false;
    const struct dim *own = declared_dim(best->model, input, axis),
                     *lead = declared_dim(best->model, crop->input, crop->axis);
    return crop->company == SAME_SIZE ||
           (axis == crop->axis && (crop->company == SAME_PLACE || input == crop->input)) ||
           (own && lead && dim_text(*own) && dim_text(*lead) &&
            strcmp(dim_text(*own), dim_text(*lead)) == 0);
}

static struct value *crop_axis(struct reducer *reducer, const struct value *tensor, int axis,
                               const struct crop *crop, struct arena *arena)
{
    struct shape shape = tensor->shape;
    size_t before = (size_t)shape.dims[axis], after = (size_t)crop->size;
    size_t rows = 1, step = dtype_size(tensor->dtype),
           skipped = crop->keeps_end ? before - after : 0;
    shape.dims[axis] = crop->size;
    for (int i = 0; i < shape.rank; i++)
        if (i != axis)
            *(i < axis ? &rows : &step) *= (size_t)shape.dims[i];
    struct value *part =
        value_lend(arena, tensor_new(&reducer->scratch.pool, tensor->dtype, &shape, reducer->error),
                   reducer->error);
    for (size_t row = 0; part && step && row < rows; row++)
        memcpy((char *)part->data + row * after * step,
               (const char *)tensor->data + (row * before + skipped) * step, after * step);
    return part && tensor_seal(part, reducer->error) ? part : NULL;
}

static struct value **crop_inputs(struct reducer *reducer, const struct crop *crop,
                                  struct arena *arena)
{
    const struct backend_trial *best = &reducer->best;
    int count = best->model->graph->input_count;
    struct value **inputs = arena_copy(arena, best->inputs, (size_t)count, sizeof *inputs);
    if (!inputs)
        (void)error_no_memory(reducer->error);
    for (int i = 0; inputs && i < count; i++)
        for (int axis = 0; axis < rank_of(inputs[i]); axis++)
            if (is_cropped(best, crop, i, axis) &&
                !(inputs[i] = crop_axis(reducer, inputs[i], axis, crop, arena)))
                return NULL;
    return inputs;
}

static Onnx__TypeProto__Tensor *tensor_type(const Onnx__ValueInfoProto *info)
{
    return info->type ? info->type->tensor_type : NULL;
}

static void forget_shapes(Onnx__ValueInfoProto **infos, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (tensor_type(infos[i]))
            tensor_type(infos[i])->shape = NULL;
}

/* The model with the inputs' fixed sizes, and no shape for anything that follows from them. */
static struct model *resize(const struct model *model, struct value *const *inputs,
                            struct error *error)
{
    struct revision revision;
    if (!revision_begin(&revision, model, error))
        return NULL;
    Onnx__GraphProto *graph = revision.proto->graph;
    for (int i = 0; i < model->graph->input_count; i++) {
        const Onnx__TypeProto__Tensor *type = NULL;
        for (size_t j = 0; j < graph->n_input; j++)
            if (graph->input[j]->name &&
                strcmp(graph->input[j]->name, model->graph->inputs[i]->name) == 0)
                type = tensor_type(graph->input[j]);
        for (int axis = 0;
             type && type->shape && axis < min_i64(rank_of(inputs[i]), (int64_t)type->shape->n_dim);
             axis++)
            if (type->shape->dim[axis]->has_dim_value)
                type->shape->dim[axis]->dim_value = inputs[i]->shape.dims[axis];
    }
    forget_shapes(graph->value_info, graph->n_value_info);
    forget_shapes(graph->output, graph->n_output);
    return revision_finish(&revision);
}

/* A valid model declares a rank for every output. `outputs` may be NULL. */
static struct model *declare_outputs(const struct model *model, struct value *const *outputs,
                                     struct error *error)
{
    struct facts *facts = edit_infer(model, error);
    struct revision revision;
    struct model *declared = NULL;
    if (facts && revision_begin(&revision, model, error)) {
        for (int i = 0; i < model->graph->output_count; i++) {
            const struct edge *edge = model->graph->outputs[i];
            struct draft draft;
            if (cut_declare(facts, edge, outputs ? outputs[i] : NULL, &draft))
                revision.proto->graph->output[i] =
                    value_info_new(revision.arena, edge->name, &draft.fact);
        }
        declared = revision_finish(&revision);
    }
    facts_release(facts);
    return declared;
}

static size_t count_problems(const struct runtime *runtime)
{
    size_t count = 0;
    for (size_t i = 0; i < runtime->model->nodes.count; i++)
        count += runtime->facts->problems[i] != NULL;
    return count;
}

/* A few elements may all be near zero by chance, and rounding must not then pass for the fault. So
 * the allowance keeps the scale of the larger tensor. */
static struct expectation expect_instead(struct expectation old, const struct value *value)
{
    struct expectation expected = { .value = value, .tolerance = old.tolerance, .grid = old.grid };
    struct comparison own =
        old.value ? expectation_compare(&old, old.value) : (struct comparison){ 0 };
    if (own.count && !old.tolerance.given)
        expected.tolerance.atol =
            fmax(old.tolerance.atol,
                 old.tolerance.of_peak * sqrt(own.expected_energy / (double)own.count));
    return expected;
}

/* Sets the candidate's model, which stays NULL where the crop breaks it. */
static bool build(struct cropper *cropper, const struct crop *crop, struct backend_trial *candidate,
                  struct arena *arena)
{
    struct reducer *reducer = cropper->reducer;
    struct error *error = reducer->error;
    const struct backend_trial *best = &reducer->best;
    int count = best->model->graph->output_count;
    struct expectation *expected = ARENA_NEW(arena, struct expectation, count);
    if (!expected)
        return error_no_memory(error);
    candidate->expected = expected;
    candidate->inputs = crop_inputs(reducer, crop, arena);
    struct model *model = !candidate->inputs ? NULL
                          : crop             ? resize(best->model, candidate->inputs, error)
                                             : model_retain(best->model);
    bool valid = model && candidate_open(reducer, model, candidate->inputs) &&
                 runtime_refresh_facts(reducer->scratch.runtime, error);
    if (valid && !crop)
        cropper->problems = count_problems(reducer->scratch.runtime);
    valid = valid && count_problems(reducer->scratch.runtime) <= cropper->problems;
    struct value **outputs =
        valid ? candidate_values(reducer, model->graph->outputs, count, arena) : NULL;
    if (!crop)
        cropper->computes = outputs != NULL;
    for (int i = 0; outputs && i < count; i++)
        if (best->expected[i].value)
            expected[i] = expect_instead(best->expected[i], outputs[i]);
    bool needs_outputs = cropper->computes || reducer->reduction->outcome.kind == OUTCOME_WRONG;
    if (valid && (outputs || !needs_outputs) && !error_is_circumstance(error))
        candidate->model = declare_outputs(model, outputs, error);
    model_close(model);
    return !error_is_circumstance(error);
}

/* Without a crop, it only declares the outputs, and learns how valid the model is. */
static bool try_crop(struct cropper *cropper, const struct crop *crop, bool *kept)
{
    struct reducer *reducer = cropper->reducer;
    struct arena arena = { 0 };
    struct backend_trial candidate = { 0 };
    struct outcome outcome = { 0 };
    error_clear(reducer->error);
    bool ok = (!reducer->search->debugger->cancel || error_interrupted(reducer->error)) &&
              build(cropper, crop, &candidate, &arena) &&
              (!candidate.model ||
               (search_count_trial(reducer->search) &&
                candidate_try(reducer, reducer->request->backend, &candidate, &outcome)));
    *kept = ok && outcome_same(&outcome, &reducer->reduction->outcome);
    if (*kept && (ok = candidate_keep(reducer, &candidate)))
        reducer->reduction->outcome = outcome;
    model_close((struct model *)candidate.model);
    arena_free(&arena);
    return ok;
}

/* False where the crop takes no more axes along than the next, narrower one does. */
static bool has_company(const struct backend_trial *best, const struct crop *crop)
{
    struct crop narrower = *crop;
    narrower.company++;
    for (int i = 0; crop->company != ALONE && i < best->model->graph->input_count; i++)
        for (int axis = 0; axis < rank_of(best->inputs[i]); axis++)
            if (is_cropped(best, crop, i, axis) != is_cropped(best, &narrower, i, axis))
                return true;
    return crop->company == ALONE;
}

/* Subgraphs declare shapes of their own, which a change to a fixed axis would make false. */
static bool may_crop(const struct backend_trial *best, const struct crop *crop)
{
    const struct graph *graph = best->model->graph;
    bool has_subgraphs = best->model->nodes.count > (size_t)graph->node_count;
    for (int i = 0; has_subgraphs && i < graph->input_count; i++)
        for (int axis = 0; axis < rank_of(best->inputs[i]); axis++) {
            const struct dim *dim = declared_dim(best->model, i, axis);
            if (dim && dim_known(*dim) && is_cropped(best, crop, i, axis))
                return false;
        }
    return has_company(best, crop);
}

/* Takes the first of the sizes 1, 2, 3, 4, 8, 16, ... that keeps the failure. */
static bool shrink_axis(struct cropper *cropper, struct crop crop, bool *shrunk)
{
    enum { LAST_SMALL_SIZE = 4 };
    const struct reducer *reducer = cropper->reducer;
    int64_t size = reducer->best.inputs[crop.input]->shape.dims[crop.axis];
    bool ok = true, kept = false;
    if (!may_crop(&reducer->best, &crop))
        return true;
    for (crop.size = 1; ok && !kept && crop.size < size;
         crop.size += crop.size < LAST_SMALL_SIZE ? 1 : crop.size) {
        crop.keeps_end = false;
        ok = try_crop(cropper, &crop, &kept);
        crop.keeps_end = true;
        if (ok && !kept && reducer->reduction->outcome.loaded)
            ok = try_crop(cropper, &crop, &kept);
    }
    *shrunk |= kept;
    return ok;
}

bool shapes_shrink(struct reducer *reducer)
{
    struct cropper cropper = { .reducer = reducer };
    bool shrunk, ok = try_crop(&cropper, NULL, &shrunk);
    do {
        shrunk = false;
        for (int i = 0; ok && i < reducer->best.model->graph->input_count; i++)
            for (int axis = 0; ok && axis < rank_of(reducer->best.inputs[i]); axis++)
                for (enum company company = 0; ok && company < COMPANY_COUNT; company++)
                    ok = shrink_axis(&cropper,
                                     (struct crop){ .input = i, .axis = axis, .company = company },
                                     &shrunk);
    } while (ok && shrunk);
    return ok;
}
