#include "src/commands/results.h"

#include <stdlib.h>

#include "engine/kernels/gpu/gpu.h"
#include "engine/model/ranking.h"

enum { MOST_ANSWERS = 5 };

static void add_ranking(struct reply *parent, const struct ranking *ranking)
{
    struct reply *answer = reply_object(parent, "_answer", "{@dim}{title}{@}\n{rows:lines}");
    reply_string(answer, "title", ranking->title.text);
    struct reply *rows = reply_list(answer, "rows");
    for (int i = 0; i < ranking->count && i < MOST_ANSWERS; i++) {
        struct reply *row = reply_object(
            rows, NULL, "  \v{share:percent}\t{@time}{bar:bar}{@}\v{@dim}{index}{@}\t{name}");
        reply_real(row, "share", ranking->rows[i].share);
        reply_real(row, "bar", ranking->rows[i].share / ranking->rows[0].share);
        reply_int(row, "index", ranking->rows[i].index);
        reply_string(row, "name", ranking->rows[i].name.text);
    }
}

void reply_answer(struct reply *parent, struct debugger *debugger, struct graph_run *graph_run)
{
    const struct model *model = debugger->runtime->model;
    struct graph_run *own = graph_run_of(graph_run, model->graph);
    struct ranking ranking = { MEANING_NONE };
    for (int i = 0; parent && own && !ranking.meaning && i < model->graph->output_count; i++) {
        const struct edge *edge = model->graph->outputs[i];
        const struct value *value = graph_run_find(own, edge);
        struct error error;
        if (!value || !ranking_may_suit(edge, value) ||
            (value_is_remote(value) && !ranking_is_likely(&debugger->glossary, model, edge, value)))
            continue;
        struct value *tensor = value_on_host(NULL, value, &error);
        if (!tensor || !ranking_make(&ranking, &debugger->glossary, model, edge, tensor, &error))
            reply_arena(parent)->failed |= error.kind == ERROR_MEMORY;
        value_release(tensor);
    }
    if (ranking.meaning)
        add_ranking(parent, &ranking);
}

void reply_label(struct reply *row, struct debugger *debugger, const struct value *tensor,
                 int64_t offset)
{
    int axis = ranking_axis(&tensor->shape);
    if (!row || axis < 0)
        return;
    int64_t length = tensor->shape.dims[axis];
    enum meaning meaning;
    struct error error;
    struct text name = { 0 };
    if (glossary_explain_axis(&debugger->glossary, debugger->runtime->model, length, &meaning,
                              &error))
        glossary_add_name(&debugger->glossary, meaning, offset % length, &name);
    else
        name.failed = true;
    if (name.length) {
        reply_string(row, "label", text_string(&name));
        reply_string(row, "_label", label_meaning(meaning, text_string(&name)).text);
    }
    reply_arena(row)->failed |= name.failed;
    text_free(&name);
}

/* Each pass has added one token, or a list with one for each row of the batch. */
static const struct reply *token_of_row(const struct reply *pass, int64_t row)
{
    const struct reply *token = pass->kind == REPLY_LIST ? pass->first : pass;
    for (; token && row; row--)
        token = pass->kind == REPLY_LIST ? token->next : NULL;
    return token;
}

void reply_generated_text(struct invocation *invocation)
{
    struct glossary *glossary = &invocation->debugger->glossary;
    const struct reply *tokens = reply_get(invocation->reply, "tokens");
    if (!tokens || !tokens->first)
        return;
    invocation->arena->failed |=
        !glossary_find_tokenizer(glossary, invocation->model, &(struct error){ 0 });
    if (*glossary->tokenizer_problem.text)
        text_printf(&invocation->notes, "the tokens are not shown as text: %s\n",
                    glossary->tokenizer_problem.text);
    if (!glossary->tokenizer)
        return;
    bool batched = tokens->first->kind == REPLY_LIST;
    struct reply *texts = batched ? reply_list(invocation->reply, "text") : NULL,
                 *shown = reply_list(invocation->reply, "_text");
    VECTOR(int64_t) ids = { 0 };
    struct text text = { 0 };
    for (int64_t row = 0; token_of_row(tokens->first, row); row++) {
        ids.count = 0;
        text_truncate(&text, 0);
        for (const struct reply *pass = tokens->first; pass && token_of_row(pass, row);
             pass = pass->next)
            text.failed |= !VECTOR_PUSH(&ids, token_of_row(pass, row)->integer);
        tokenizer_decode(glossary->tokenizer, ids.items, ids.count, &text);
        reply_string(batched ? texts : invocation->reply, batched ? NULL : "text",
                     text_string(&text));
        reply_string(reply_object(shown, NULL, "{@dim}text{@}   \"{text:text}\""), "text",
                     text_string(&text));
    }
    invocation->arena->failed |= text.failed;
    text_free(&text);
    free(ids.items);
}
