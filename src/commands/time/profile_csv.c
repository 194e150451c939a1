/* The rows of a profile's reply, as a table for a spreadsheet. */
#include <string.h>

#include "engine/formats/text/csv.h"
#include "engine/report/value_text.h"
#include "src/commands/time/profile_report.h"

static void write_cell(FILE *stream, const struct reply *field)
{
    if (field && field->kind == REPLY_STRING)
        csv_write_string(stream, &(struct string){ field->string, strlen(field->string) });
    else if (field && field->kind == REPLY_REAL)
        fputs(label_real(field->real, 6).text, stream);
    else if (field && field->kind == REPLY_INT)
        fprintf(stream, "%lld", (long long)field->integer);
}

struct csv_column {
    const char *key;
    enum { FOR_ALL, FOR_NODES, FOR_GROUPS, FOR_IMPORTED, FOR_GPU } use;
    const char *title; /* where it is not the key */
};

/* The titles where `row` is NULL. */
static void write_row(FILE *stream, const struct reply *row, bool grouped, bool imported,
                      bool on_gpu)
{
    static const struct csv_column columns[] = {
        { "name", FOR_ALL, NULL },
        { "id", FOR_NODES, NULL },
        { "op", FOR_NODES, NULL },
        { "scope", FOR_NODES, NULL },
        { "device", FOR_NODES, NULL },
        { "nodes", FOR_GROUPS, NULL },
        { "calls", FOR_ALL, NULL },
        { "ms", FOR_ALL, "onnxview_ms" },
        { "share", FOR_ALL, NULL },
        { "gflops", FOR_ALL, NULL },
        { "gb_per_s", FOR_ALL, NULL },
        { "bound", FOR_ALL, NULL },
        { "of_ceiling", FOR_ALL, NULL },
        { "live_bytes", FOR_ALL, NULL },
        { "imported_ms", FOR_IMPORTED, "onnxruntime_ms" },
        { "imported_gpu_ms", FOR_IMPORTED, "onnxruntime_gpu_ms" },
        { "imported_op", FOR_IMPORTED, "onnxruntime_op" },
        { "copy_ms", FOR_GPU, NULL },
    };
    const struct reply *node = row ? reply_get(row, "node") : NULL;
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        const struct csv_column *column = &columns[i];
        if (column->use == (grouped ? FOR_NODES : FOR_GROUPS) ||
            (column->use == FOR_IMPORTED && !imported) || (column->use == FOR_GPU && !on_gpu))
            continue;
        fputs(i ? "," : "", stream);
        if (row)
            write_cell(stream,
                       reply_get(node && reply_get(node, column->key) ? node : row, column->key));
        else
            fputs(column->title ? column->title : column->key, stream);
    }
    putc('\n', stream);
}

bool profile_write_csv(const struct reply *reply, const char *path, struct error *error)
{
    struct output output;
    if (reply_failed(reply))
        return error_no_memory(error);
    if (!output_open(&output, path, error))
        return false;
    const struct reply *groups = reply_get(reply, "groups"),
                       *imported = reply_get(reply, "imported");
    const struct reply *lists[] = { groups ? groups : reply_get(reply, "nodes"),
                                    imported && !groups ? reply_get(imported, "left_over") : NULL };
    bool on_gpu = reply_get(reply, "copy_ms");
    write_row(output.stream, NULL, groups, imported, on_gpu);
    for (size_t i = 0; i < COUNT_OF(lists) && lists[i]; i++)
        for (const struct reply *row = lists[i]->first; row; row = row->next)
            write_row(output.stream, row, groups, imported, on_gpu);
    return output_close(&output, true, error);
}
