/* From rows of cells to a tensor: titles, the header, the index, and numbers. */
#include "engine/formats/text/csv.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

static bool is_among(const char *word, const char *const *words)
{
    while (*words && strcasecmp(word, *words) != 0)
        words++;
    return *words != NULL;
}

#define IS_AMONG(word, ...) is_among(word, (const char *const[]){ __VA_ARGS__, NULL })

enum cell_kind csv_cell(const struct string *cell, bool decimal_comma, double *number)
{
    const char *text = cell->bytes + strspn(cell->bytes, " ");
    char plain[400], *end;
    size_t length = cell->length - (size_t)(text - cell->bytes);
    *number = NAN;
    if (!strchr(DIGITS "+-.", *text) || !*text) {
        if (IS_AMONG(text, "", "NA", "N/A", "#N/A", "<NA>", "null", "None"))
            return CELL_MISSING;
        if (IS_AMONG(text, "true", "false")) {
            *number = length == strlen("true");
            return CELL_INTEGER;
        }
    }
    if (length >= sizeof plain || strpbrk(text, "xX("))
        return CELL_TEXT;
    memcpy(plain, text, length + 1);
    if (text_starts_with(plain, "\xe2\x88\x92")) { /* a typeset minus */
        plain[0] = plain[1] = ' ';
        plain[2] = '-';
    }
    char *comma = decimal_comma ? strchr(plain, ',') : NULL;
    if (comma)
        *comma = '.';
    *number = strtod(plain, &end);
    if (end == plain || end[strspn(end, " ")])
        return CELL_TEXT;
    return plain[strspn(plain, DIGITS "+- ")] ? CELL_REAL : CELL_INTEGER;
}

/* Either decimal mark will do, as it must before the file's own is known. */
static enum cell_kind kind_at(const struct csv_row *row, int64_t column)
{
    return csv_cell(&row->cells[column], true, &(double){ 0 });
}

static int64_t count_texts(const struct csv_row *row)
{
    int64_t texts = 0;
    for (int64_t i = 0; i < row->used; i++)
        texts += kind_at(row, i) == CELL_TEXT;
    return texts;
}

/* As #DIV/0! or #NAME?. */
static bool is_formula_error(const struct string *cell)
{
    return cell->bytes[0] == '#' && strchr("!?", cell->bytes[cell->length - 1]);
}

/* Every cell is a name, but for that of an index. */
static bool has_names(const struct csv_row *row, int64_t width)
{
    return row->used == width && row->count >= width && !is_formula_error(row->cells) &&
           count_texts(row) == width - (width > 1 && !row->cells[0].length);
}

/* pandas calls unnamed columns 0, 1, 2 and so on. That is told from data by the index's empty name
 * before it, or by a next row in which every number has a decimal mark. */
static bool has_pandas_numbers(const struct csv *csv)
{
    const struct csv_row *row = csv->rows;
    int64_t first = !row->cells[0].length, number;
    bool ok = csv->count > 1 && csv->end > 1;
    for (int64_t i = first; ok && i < csv->end; i++)
        ok = text_to_int(row->cells[i].bytes, &number) && number == i - first &&
             (first || kind_at(row + 1, i) != CELL_INTEGER);
    return ok && (!first || kind_at(row + 1, 0) != CELL_MISSING);
}

/* Whether some column has numbers and no text, from the row `first` on. */
static bool has_column_of_numbers(const struct csv *csv, int64_t first)
{
    for (int64_t column = 0; column < csv->end; column++) {
        bool numbers = false, texts = false;
        for (int64_t i = first; i < csv->count && !texts; i++) {
            enum cell_kind kind = kind_at(&csv->rows[i], column);
            numbers |= kind == CELL_INTEGER || kind == CELL_REAL;
            texts |= kind == CELL_TEXT;
        }
        if (numbers && !texts)
            return true;
    }
    return false;
}

bool csv_column_is_text(const struct csv *csv, int64_t column)
{
    bool texts = false;
    for (int64_t i = 0; i < csv->count; i++) {
        enum cell_kind kind = kind_at(&csv->rows[i], column);
        if (kind == CELL_INTEGER || kind == CELL_REAL)
            return false;
        texts |= kind == CELL_TEXT;
    }
    return texts;
}

void csv_take_header(struct csv *csv)
{
    csv->header = csv->rows++;
    csv->count--;
    csv->begin = csv->end > 1 && IS_AMONG(csv->header->cells[0].bytes, "", "Unnamed: 0");
}

/* A line that is not like the rest is a title only where it could not be a damaged row. */
static int64_t count_titles(const struct csv *csv)
{
    const struct csv_row *row = csv->rows, *end = row + csv->count;
    while (row < end && count_texts(row) &&
           (row->count < csv->end || row->used > csv->end || row->used == 1))
        row++;
    bool sure = row < end && (has_names(row, csv->end) || kind_at(row, 0) != CELL_TEXT);
    return sure ? row - csv->rows : 0;
}

/* In a lone column only an empty line tells a title and a header from a header and a bad cell. */
static int64_t count_titles_of_column(const struct csv *csv)
{
    int64_t header = 0;
    for (int64_t i = 1; i < csv->count; i++) {
        const struct csv_row *row = &csv->rows[i];
        if (kind_at(row, 0) == CELL_TEXT)
            header = row->line > row[-1].line + 1 || !row[-1].used ? i : header;
        else if (row->used)
            break;
    }
    bool sure = header && count_texts(csv->rows) && has_column_of_numbers(csv, header + 1);
    return sure ? header : 0;
}

/* Drops comments, and gives the last of those above the first row. Sets the number of columns, to
 * which a delimiter at the end of every line adds nothing. */
static struct csv_row drop_comments(struct csv *csv, int64_t width)
{
    struct csv_row *rows = (struct csv_row *)csv->rows, above = { 0 };
    int64_t kept = 0;
    csv->end = 1;
    for (int64_t i = 0; i < csv->count; i++) {
        if (rows[i].is_comment) {
            above = kept ? above : rows[i];
            continue;
        }
        if (rows[i].count == width)
            csv->end = max_i64(csv->end, rows[i].used);
        rows[kept++] = rows[i];
    }
    csv->count = kept;
    return above;
}

/* 1,234 may be a thousand or one and a bit. It is the latter between semicolons, or where another
 * cell's comma could not group thousands; and never in a file whose numbers have points. */
static bool has_decimal_commas(const struct csv *csv)
{
    bool shown = false;
    for (int64_t i = 0; i < csv->count; i++) {
        for (int64_t j = 0; j < csv->end; j++) {
            const char *mark = strpbrk(csv->rows[i].cells[j].bytes, ".,");
            if (!mark || kind_at(&csv->rows[i], j) != CELL_REAL)
                continue;
            if (*mark == '.')
                return false;
            shown |= csv->delimiter == ';' || strlen(mark + 1) != 3;
        }
    }
    return shown;
}

/* In a lone column, an empty line is how a spreadsheet saves an empty cell. One that parts a title
 * from the table is not. */
static void mark_empty_lines(struct csv *csv, bool has_title)
{
    struct csv_row *rows = (struct csv_row *)csv->rows;
    for (int64_t i = has_title; i < csv->count; i++)
        rows[i].hollow_line = rows[i].blank_line;
}

bool csv_read(struct csv *csv, const char *path, struct arena *arena, struct error *error)
{
    int64_t width;
    if (!csv_split(csv, &width, path, arena, error))
        return false;
    struct csv_row comment = drop_comments(csv, width);
    if (csv->count) {
        int64_t titles = csv->end > 1 ? count_titles(csv) : count_titles_of_column(csv);
        csv->rows += titles;
        csv->count -= titles;
        if (csv->end == 1)
            mark_empty_lines(csv, titles > 0);
    }
    for (const struct csv_row *row = csv->rows; csv->count && row < csv->rows + csv->count; row++)
        if (row->count < csv->end || row->used > csv->end)
            return error_fail(error, ERROR_FILE, "line %" PRId64 " has %s, and most have %" PRId64,
                              row->line, label_plural(row->count, "cell").text, csv->end);
    if (!csv->count)
        return error_fail(error, ERROR_FILE, "it has no rows");

    /* Below a header there may be a row of units, which is then the one to complain of. */
    if ((has_names(csv->rows, csv->end) &&
         (has_column_of_numbers(csv, 1) || (csv->end > 1 && has_column_of_numbers(csv, 2)))) ||
        has_pandas_numbers(csv))
        csv_take_header(csv);
    else if (has_names(&comment, csv->end) &&
             !(csv->header = arena_copy(arena, &comment, 1, sizeof comment)))
        return error_no_memory(error);
    csv->decimal_comma = has_decimal_commas(csv);
    return true;
}

static enum dtype natural_type(const struct csv *csv, int64_t begin, int64_t end)
{
    enum dtype dtype = DTYPE_I64;
    for (int64_t i = 0; i < csv->count; i++) {
        for (int64_t j = begin; j < end; j++) {
            enum cell_kind kind = kind_at(&csv->rows[i], j);
            if (kind == CELL_TEXT)
                return DTYPE_STRING;
            dtype = kind == CELL_INTEGER ? dtype : DTYPE_F64;
        }
    }
    return dtype;
}

/* False where the element cannot hold it. Digits alone never pass through a double. */
static bool store_integer(struct value *tensor, int64_t index, const char *text, double x)
{
    bool huge = fabs(x) >= 0x1p53, is_unsigned = dtype_in(tensor->dtype, TYPES_UNSIGNED);
    const struct dtype_info *info = &dtype_table[tensor->dtype];
    if (x != floor(x) || x < info->lowest || x > info->highest)
        return false;
    char *end = NULL;
    errno = 0;
    int64_t number = !huge         ? (int64_t)x
                     : is_unsigned ? (int64_t)strtoull(text, &end, 10)
                                   : strtoll(text, &end, 10);
    convert(tensor->dtype, tensor_at(tensor, index), DTYPE_I64, &number, 1);
    return !end || (!errno && !*end);
}

/* NULL, or what is wrong with the cell. */
static const char *store_cell(const struct csv *csv, const struct string *cell,
                              struct value *tensor, int64_t index)
{
    double x;
    if (tensor->dtype == DTYPE_STRING) {
        ((struct string *)tensor->data)[index] = *cell;
        return NULL;
    }
    if (csv_cell(cell, csv->decimal_comma, &x) == CELL_TEXT)
        return csv_cell(cell, true, &x) == CELL_TEXT
                   ? "is not a number"
                   : "has a comma that may group thousands; write a decimal point, or no comma";
    if (!dtype_is_float(tensor->dtype))
        return store_integer(tensor, index, cell->bytes, x) ? NULL
               : isnan(x) ? "is a missing value, which only floats can hold"
                          : "does not fit the type";
    convert(tensor->dtype, tensor_at(tensor, index), DTYPE_F64, &x, 1);
    return isfinite(x) && !isfinite(tensor_f64(tensor, index)) ? "does not fit the type" : NULL;
}

/* A row is one sample, or one line of the last axis; a lone column may be one sample too. */
static struct shape shape_for(int64_t rows, int64_t columns, const struct fact *expected)
{
    struct shape shape = { .rank = expected ? expected->rank : RANK_UNKNOWN };
    int64_t sample = 1, count = rows * columns;
    if (shape.rank == 0 && count == 1)
        return shape;
    if (shape.rank == 1 && (rows == 1 || columns == 1))
        return *SHAPE(count);
    for (int i = 1; i < shape.rank; i++) {
        shape.dims[i] = dim_known(expected->dims[i]) ? expected->dims[i].size : 0;
        if (!checked_multiply(sample, shape.dims[i], &sample))
            sample = 0;
    }
    if (shape.rank > 1 && sample > 0 && count % sample == 0 &&
        (columns == sample || columns == shape.dims[shape.rank - 1] ||
         (columns == 1 && rows == sample))) {
        shape.dims[0] = count / sample;
        return shape;
    }
    return *SHAPE(rows, columns);
}

struct value *csv_tensor(const struct csv *csv, int64_t begin, int64_t end,
                         const struct fact *expected, struct pool *pool, struct error *error)
{
    bool typed = expected && dtype_in(expected->dtype, TYPES_REAL | TYPE(STRING));
    enum dtype dtype = typed ? expected->dtype : natural_type(csv, begin, end);
    struct csv headed = *csv;
    /* Names can only be the header of numbers, so the fault lies below them. */
    if (dtype != DTYPE_STRING && !csv->header && csv->count && has_names(csv->rows, csv->end)) {
        csv_take_header(&headed);
        csv = &headed;
        if (!csv->count) {
            error_set(error, ERROR_FILE, "it has a header and no rows");
            return NULL;
        }
    }
    struct shape shape = shape_for(csv->count, end - begin, expected);
    struct value *tensor = tensor_new(pool, dtype, &shape, error);
    int64_t width = max_i64(end - begin, 1);
    for (int64_t i = 0; tensor && i < tensor->count; i++) {
        const struct csv_row *row = &csv->rows[i / width];
        int64_t column = begin + i % width;
        const char *problem = store_cell(csv, &row->cells[column], tensor, i);
        if (!problem)
            continue;
        error_set(error, ERROR_FILE, "line %" PRId64 ", column %" PRId64, row->line, column + 1);
        if (csv->header)
            error_append(error, " (%.60s)", csv->header->cells[column].bytes);
        error_append(error, ", read as %s: \"%.60s\" %s", dtype_name(dtype),
                     row->cells[column].bytes, problem);
        if (csv->end == 1 && csv->header && !i)
            error_append(error, ", or else needs an empty line above it to be the header");
        values_release(&tensor, 1);
    }
    if (tensor && !tensor_seal(tensor, error))
        values_release(&tensor, 1);
    return tensor;
}
