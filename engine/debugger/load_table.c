#include "engine/debugger/load_table.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "engine/formats/text/csv.h"

enum { NO_COLUMN = -1, SEVERAL_COLUMNS = -2 };

/* Converters replace punctuation and blanks in a column's name, and people change its case. */
static bool is_alike(const char *a, const char *b)
{
    for (;; a++, b++) {
        while (*a && (ispunct((unsigned char)*a) || *a == ' '))
            a++;
        while (*b && (ispunct((unsigned char)*b) || *b == ' '))
            b++;
        if (!*a || tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return !*a && !*b;
    }
}

static int64_t find_column(const struct csv *csv, const struct csv_row *names, const char *name)
{
    int64_t found[2] = { NO_COLUMN, NO_COLUMN }; /* alike, and equal */
    for (int64_t i = 0; names && i < csv->end; i++) {
        if (!names->cells[i].length || !is_alike(names->cells[i].bytes, name))
            continue;
        int64_t *best = &found[strcmp(names->cells[i].bytes, name) == 0];
        *best = *best == NO_COLUMN ? i : SEVERAL_COLUMNS;
    }
    return found[found[1] != NO_COLUMN];
}

/* How many numbers one sample of the input has; 0 where that is open. */
static int64_t sample_size(const struct edge *input)
{
    const struct fact *fact = input->declared;
    int64_t size = fact && fact->rank != RANK_UNKNOWN;
    for (int i = 1; size && i < fact->rank; i++)
        if (!dim_known(fact->dims[i]) || !checked_multiply(size, fact->dims[i].size, &size))
            return 0;
    return size;
}

static const struct value *read_columns(const struct table_request *request, const struct csv *csv,
                                        int64_t begin, int64_t end, const struct edge *input)
{
    struct value *tensor =
        csv_tensor(csv, begin, end, input ? input->declared : NULL, request->pool, request->error);
    return value_lend(request->arena, tensor, request->error);
}

static void list_columns(const struct csv *csv, struct error *error)
{
    enum { MOST_LISTED = 12 };
    for (int64_t i = csv->begin; csv->header && i < csv->end; i++) {
        if (i < MOST_LISTED || i == csv->end - 1)
            error_append(error, "%s%.40s", i > csv->begin ? ", " : "; its columns are ",
                         csv->header->cells[i].bytes);
        else if (i == MOST_LISTED)
            error_append(error, ", ...");
    }
}

static bool read_named(const struct table_request *request, const struct csv *csv,
                       const struct value **values)
{
    for (int i = 0; i < request->input_count; i++) {
        const struct edge *input = request->inputs[i];
        int64_t column = find_column(csv, csv->header, input->name);
        if (column < 0) {
            error_set(request->error, ERROR_USAGE, "it has %s for the input \"%s\"",
                      column == NO_COLUMN ? "no column" : "several columns", input->name);
            list_columns(csv, request->error);
            return false;
        }
        if (!(values[i] = read_columns(request, csv, column, column + 1, input)))
            return false;
    }
    return true;
}

static bool read_in_order(const struct table_request *request, const struct csv *csv,
                          const struct value **values)
{
    text_printf(request->notes, "%s has no header, so its columns go to the inputs in order\n",
                request->path);
    for (int i = 0; i < request->input_count; i++)
        if (!(values[i] = read_columns(request, csv, i, i + 1, request->inputs[i])))
            return false;
    return true;
}

/* A name before the numbers or a label after them, where those are just the columns too many. */
static void leave_out_texts(const struct table_request *request, struct csv *csv, int64_t wanted)
{
    int64_t begin = csv->begin, end = csv->end;
    while (end - begin > wanted && csv_column_is_text(csv, begin))
        begin++;
    while (end - begin > wanted && csv_column_is_text(csv, end - 1))
        end--;
    if (end - begin != wanted)
        return;
    for (int64_t i = csv->begin; i < csv->end; i++)
        if (i < begin || i >= end)
            text_printf(request->notes, "column %" PRId64 " holds text, and was left out\n", i + 1);
    csv->begin = begin;
    csv->end = end;
}

static bool read_matrix(const struct table_request *request, struct csv *csv,
                        const struct value **value)
{
    const struct edge *input = request->inputs[0];
    int64_t wanted = sample_size(input);
    const char *first = csv->header ? csv->header->cells[csv->begin].bytes : "";
    if (wanted && csv->end - csv->begin == wanted + 1 &&
        (is_alike(first, "index") || is_alike(first, "id"))) {
        text_printf(request->notes, "the column \"%s\" was taken for an index, and left out\n",
                    first);
        csv->begin++;
    }
    if (wanted && dtype_in(input->declared->dtype, TYPES_REAL))
        leave_out_texts(request, csv, wanted);
    if (!(*value = read_columns(request, csv, csv->begin, csv->end, input)))
        return false;
    const struct shape *shape = &(*value)->shape;
    if (wanted && input->declared->rank == 2 && shape->dims[1] != wanted) {
        error_set(request->error, ERROR_USAGE, "it has %s, and the input \"%s\" takes %" PRId64,
                  label_plural(shape->dims[1], "column").text, input->name, wanted);
        list_columns(csv, request->error);
        return false;
    }
    /* Nothing tells a header of text from a row of text for certain. */
    if ((*value)->dtype == DTYPE_STRING)
        text_printf(request->notes, "the data in %s was taken to start on line %" PRId64 "\n",
                    request->path, csv->rows[0].line);
    return true;
}

/* The inputs' names can show a header that the cells alone do not. */
static bool names_an_input(const struct table_request *request, struct csv *csv)
{
    for (int i = 0; i < request->input_count; i++) {
        const char *name = request->inputs[i]->name;
        if (find_column(csv, csv->header, name) != NO_COLUMN)
            return true;
        bool is_word =
            csv_cell(&(struct string){ name, strlen(name) }, false, &(double){ 0 }) == CELL_TEXT;
        if ((!csv->header || csv->header->is_comment) && is_word &&
            sample_size(request->inputs[i]) <= 1 &&
            find_column(csv, csv->rows, name) != NO_COLUMN) {
            csv_take_header(csv);
            return true;
        }
    }
    return false;
}

/* A spreadsheet's empty row looks just like a sample of which every value is missing. */
static void note_left_out(const struct table_request *request, const struct csv *csv)
{
    for (int64_t i = 0; i < csv->count; i++) {
        if (!csv->rows[i].hollow_line)
            continue;
        text_printf(request->notes,
                    "rows with only empty cells were left out, from line %" PRId64
                    " on; write nan for missing values\n",
                    csv->rows[i].hollow_line);
        return;
    }
}

static bool share_out(const struct table_request *request, struct csv *csv,
                      const struct value **values, const struct value **whole)
{
    bool named = names_an_input(request, csv), column_each = true;
    for (int i = 0; i < request->input_count; i++)
        column_each &= sample_size(request->inputs[i]) == 1;
    note_left_out(request, csv);
    if (!csv->count)
        return error_fail(request->error, ERROR_FILE, "it has a header and no rows");
    if (request->input_count == 1)
        return named && column_each ? read_named(request, csv, values)
                                    : read_matrix(request, csv, values);
    if (named || (column_each && csv->header))
        return read_named(request, csv, values);
    if (column_each && csv->end == request->input_count)
        return read_in_order(request, csv, values);
    return (*whole = read_columns(request, csv, csv->begin, csv->end, NULL)) != NULL;
}

bool table_load(const struct table_request *request, const struct value **values,
                const struct value **whole)
{
    struct csv csv;
    *whole = NULL;
    if (csv_read(&csv, request->path, request->arena, request->error) &&
        share_out(request, &csv, values, whole))
        return true;
    if (!strstr(request->error->message, request->path))
        error_prefix(request->error, "%s: ", request->path);
    return false;
}
