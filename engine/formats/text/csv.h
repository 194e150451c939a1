/* Tables of text, as spreadsheets, pandas and numpy.savetxt save them.
 *
 * The encoding, delimiter, decimal mark, title and header are found from the file itself. */
#ifndef ENGINE_FORMATS_TEXT_CSV_H
#define ENGINE_FORMATS_TEXT_CSV_H

#include "engine/formats/format.h"

extern const struct format csv_format, tsv_format, txt_format;

/* Whether it is one of those three. It may be NULL. */
bool csv_is_format(const struct format *format);

/* Each cell has a NUL after it, and no blanks around it unless it was quoted. */
struct csv_row {
    const struct string *cells;
    int64_t count;
    int64_t used; /* without the empty cells at its end */
    int64_t line; /* in the file, from 1 */
    bool is_comment;
    int64_t hollow_line; /* one just above it that has only empty cells, or 0 */
    int64_t blank_line;  /* the same, but counting a line with nothing on it too */
};

struct csv {
    const struct csv_row *rows; /* each has at least `end` cells */
    int64_t count;
    const struct csv_row *header; /* or NULL */
    int64_t begin, end;           /* the columns, without an index before them */
    char delimiter;               /* a space stands for any run of blanks */
    bool decimal_comma;
};

/* The table lives in `arena`. Messages name a line, and not the file. */
bool csv_read(struct csv *csv, const char *path, struct arena *arena, struct error *error);

/* Makes the first row the header, for a table of text whose caller knows the names. */
void csv_take_header(struct csv *csv);

/* Whether the column has text, and no number. */
bool csv_column_is_text(const struct csv *csv, int64_t column);

/* The columns from `begin` up to, and without, `end`, in the type and shape of `expected` as far as
 * that says. It may be NULL. The number of rows is never held against it. */
struct value *csv_tensor(const struct csv *csv, int64_t begin, int64_t end,
                         const struct fact *expected, struct pool *pool, struct error *error);

enum cell_kind { CELL_MISSING, CELL_INTEGER, CELL_REAL, CELL_TEXT };

/* What a cell holds; `number` gets its value, and NaN for what is missing. */
enum cell_kind csv_cell(const struct string *cell, bool decimal_comma, double *number);

/* One cell, quoted. An apostrophe keeps a spreadsheet from running the text as a formula. */
void csv_write_string(FILE *stream, const struct string *string);

/* The first step of `csv_read`: every row that holds anything, however many cells it has. `*width`
 * is the number that most have. */
bool csv_split(struct csv *csv, int64_t *width, const char *path, struct arena *arena,
               struct error *error);

#endif
