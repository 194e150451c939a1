/* .csv, .tsv and .txt files as one tensor each. */
#include <string.h>

#include "engine/formats/text/csv.h"
#include "engine/report/value_text.h"

static struct value *table_get_all(const struct archive *archive, size_t index,
                                   const struct fact *expected, struct pool *pool,
                                   struct error *error)
{
    (void)index;
    const struct csv *csv = archive->state;
    return csv_tensor(csv, csv->begin, csv->end, expected, pool, error);
}

static bool table_open(struct archive *archive, const char *path, struct arena *arena,
                       struct error *error)
{
    archive->get = table_get_all;
    if (!(archive->state = ARENA_NEW(arena, struct csv, 1)))
        return error_no_memory(error);
    return csv_read(archive->state, path, arena, error) &&
           archive_init_single(archive, arena, "", error);
}

void csv_write_string(FILE *stream, const struct string *string)
{
    char first = string->bytes[strspn(string->bytes, " ")];
    bool runs = first && strchr("=+-@\t\r\n", first) &&
                csv_cell(string, false, &(double){ 0 }) == CELL_TEXT;
    fputs(runs ? "\"'" : "\"", stream);
    for (size_t i = 0; i < string->length; i++) {
        if (string->bytes[i] == '"')
            putc('"', stream);
        putc(string->bytes[i], stream);
    }
    putc('"', stream);
}

static void write_rows(FILE *stream, const struct value *tensor, int64_t columns, char delimiter,
                       struct text *cell)
{
    for (int64_t i = 0; i < tensor->count && !ferror(stream); i++) {
        if (tensor->dtype == DTYPE_STRING) {
            csv_write_string(stream, tensor_at(tensor, i));
        } else if (tensor->dtype == DTYPE_BOOL) {
            putc(tensor_i64(tensor, i) ? '1' : '0', stream);
        } else {
            text_truncate(cell, 0);
            element_text(cell, tensor, i, 'g');
            /* Without its point, a first row of 0, 1, 2 would look like a header from pandas. */
            bool whole = dtype_is_float(tensor->dtype) && !strpbrk(text_string(cell), ".en");
            fprintf(stream, "%s%s", text_string(cell), whole ? ".0" : "");
        }
        putc((i + 1) % columns ? delimiter : '\n', stream);
    }
}

/* As ZipMap makes them. */
static bool is_maps_with_one_set_of_keys(const struct value *value)
{
    bool ok = value->kind == VALUE_SEQUENCE && value->count;
    for (int64_t i = 0; ok && i < value->count; i++)
        ok = value->items[i]->kind == VALUE_MAP &&
             value->items[i]->items[MAP_KEYS] == value->items[0]->items[MAP_KEYS];
    return ok;
}

/* A tensor has no header, and a line for each run of its last axis; a vector is one column. */
static bool write_table(struct output *output, const struct archive *archive, char delimiter,
                        struct pool *pool, struct error *error)
{
    struct value *value = archive->get(archive, 0, NULL, pool, error);
    struct text cell = { 0 };
    bool ok = value != NULL;
    if (ok && value->kind == VALUE_TENSOR) {
        int rank = value->shape.rank;
        write_rows(output->stream, value, rank > 1 ? value->shape.dims[rank - 1] : 1, delimiter,
                   &cell);
    } else if (ok && is_maps_with_one_set_of_keys(value)) {
        const struct value *keys = value->items[0]->items[MAP_KEYS];
        write_rows(output->stream, keys, keys->count, delimiter, &cell);
        for (int64_t i = 0; i < value->count; i++)
            write_rows(output->stream, value->items[i]->items[MAP_VALUES], keys->count, delimiter,
                       &cell);
    } else if (ok) {
        ok = error_fail(error, ERROR_USAGE, "a table cannot hold %s; use .pb",
                        label_value(value).text);
    }
    ok = ok && (!cell.failed || error_no_memory(error));
    text_free(&cell);
    value_release(value);
    return ok;
}

static bool table_write(struct output *output, const struct archive *archive, struct pool *pool,
                        struct error *error)
{
    const struct format *format = format_of(output->path);
    char delimiter = (char)(format == &tsv_format ? '\t' : format == &txt_format ? ' ' : ',');
    return write_table(output, archive, delimiter, pool, error);
}

const struct format csv_format = { .extension = ".csv", .open = table_open, .write = table_write };
const struct format tsv_format = { .extension = ".tsv", .open = table_open, .write = table_write };
const struct format txt_format = { .extension = ".txt", .open = table_open, .write = table_write };

bool csv_is_format(const struct format *format)
{
    return format && format->open == table_open;
}
