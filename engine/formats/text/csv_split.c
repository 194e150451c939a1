/* From a file's text to rows of cells: the delimiter and quotes.
 *
 * libcsv cannot do this. A cell such as `"Big" Apple`, which is common in TSV files of text, is an
 * error in its strict mode, and otherwise swallows the rows after it. Nor can it split at runs of
 * blanks, as numpy.savetxt's files need. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/formats/text/csv.h"
#include "engine/formats/text/text_file.h"

struct scanner {
    char *at;
    char delimiter;
    int64_t line;
    bool unclosed; /* a quote ran to the end of the file */
};

/* A cell as it stands in the file, without its quotes or the blanks around it. */
struct span {
    char *begin, *end;
    bool quoted, is_last;
};

static bool is_blank(const struct scanner *scanner, char c)
{
    return c == ' ' || (c == '\t' && scanner->delimiter != '\t');
}

static void skip_blanks(struct scanner *scanner)
{
    while (is_blank(scanner, *scanner->at))
        scanner->at++;
}

static bool ends_cell(const struct scanner *scanner, char c)
{
    return !c || c == '\n' || c == scanner->delimiter || (c == '\t' && scanner->delimiter == ' ');
}

/* False where text follows the closing quote, which shows that the quotes belong to the cell. */
static bool scan_quoted(struct scanner *scanner, struct span *span)
{
    char *closing = strchr(span->begin + 1, '"');
    while (closing && closing[1] == '"')
        closing = strchr(closing + 2, '"');
    if (!closing) {
        scanner->unclosed = true;
        return false;
    }
    char *after = closing + 1;
    while (!ends_cell(scanner, *after) && is_blank(scanner, *after))
        after++;
    if (!ends_cell(scanner, *after))
        return false;
    *span = (struct span){ span->begin + 1, closing, true, false };
    for (const char *inside = span->begin; inside < closing; inside++)
        scanner->line += *inside == '\n';
    scanner->at = after;
    return true;
}

static struct span scan_cell(struct scanner *scanner)
{
    skip_blanks(scanner);
    struct span span = { .begin = scanner->at };
    if (*span.begin != '"' || !scan_quoted(scanner, &span)) {
        while (!ends_cell(scanner, *scanner->at))
            scanner->at++;
        for (span.end = scanner->at; span.end > span.begin && is_blank(scanner, span.end[-1]);)
            span.end--;
    }
    if (scanner->delimiter == ' ')
        skip_blanks(scanner);
    span.is_last = !*scanner->at || *scanner->at == '\n';
    scanner->line += *scanner->at == '\n';
    scanner->at += span.is_last ? *scanner->at == '\n' : scanner->delimiter != ' ';
    return span;
}

/* numpy.savetxt puts "# " before its header; a cell such as #ff0000 is no comment. */
static bool skip_comment_sign(struct scanner *scanner)
{
    bool is_comment = scanner->at[0] == '#' && strchr(" \n", scanner->at[1]);
    scanner->at += is_comment;
    return is_comment;
}

struct guess {
    int64_t width, agreeing; /* the most frequent number of cells above one, and how often */
    bool plausible;
};

/* Blanks part only numbers, since they also stand between the words of one cell. */
static struct guess try_delimiter(char *text, char delimiter)
{
    enum { SAMPLE = 200 };
    struct scanner scanner = { .at = text, .delimiter = delimiter };
    struct guess guess = { .width = 1 };
    int64_t widths[SAMPLE], rows = 0;
    while (*scanner.at && rows < SAMPLE) {
        bool is_comment = skip_comment_sign(&scanner), filled = false, numeric = true;
        int64_t width = 0;
        for (struct span span = { 0 }; !span.is_last; width++) {
            span = scan_cell(&scanner);
            filled |= span.end > span.begin;
            numeric &= strchr("+-.0123456789", *span.begin) || !strncasecmp(span.begin, "nan", 3) ||
                       !strncasecmp(span.begin, "inf", 3);
        }
        if (filled && !is_comment)
            widths[rows++] = delimiter != ' ' || numeric ? width : 1;
    }
    for (int64_t i = 0; i < rows; i++) {
        int64_t agreeing = 0;
        for (int64_t j = 0; j < rows; j++)
            agreeing += widths[j] == widths[i];
        if (widths[i] > 1 && agreeing >= guess.agreeing)
            guess =
                (struct guess){ widths[i], agreeing, 2 * agreeing > rows || widths[rows - 1] > 1 };
    }
    return guess;
}

/* A tie goes to the delimiter that is rarer inside cells, so 1,5;2,5 is two numbers. With none, a
 * row is one cell. */
static int64_t choose_delimiter(struct scanner *scanner)
{
    if (!strncasecmp(scanner->at, "sep=", 4) && scanner->at[4] && scanner->at[5] == '\n') {
        *scanner = (struct scanner){ scanner->at + 6, scanner->at[4], 2, false };
        return try_delimiter(scanner->at, scanner->delimiter).width;
    }
    struct guess best = { .width = 1 };
    scanner->delimiter = '\n';
    for (const char *delimiter = "\t;,| "; *delimiter; delimiter++) {
        struct guess guess = try_delimiter(scanner->at, *delimiter);
        if (guess.plausible && guess.agreeing > best.agreeing) {
            best = guess;
            scanner->delimiter = *delimiter;
        }
    }
    return best.width;
}

static struct string settle(struct span span)
{
    char *to = span.quoted ? span.begin : span.end;
    for (const char *from = to; from < span.end; from++) {
        from += *from == '"'; /* the first of a pair */
        *to++ = *from;
    }
    *to = '\0';
    return (struct string){ span.begin, (size_t)(to - span.begin) };
}

struct splitter {
    struct scanner scanner;
    VECTOR(struct string) cells; /* of the row in hand */
    VECTOR(struct csv_row) rows;
    int64_t hollow_line, blank_line; /* since the last row */
};

static bool split_row(struct splitter *splitter, struct arena *arena)
{
    struct csv_row row = { .line = splitter->scanner.line };
    row.is_comment = skip_comment_sign(&splitter->scanner);
    splitter->cells.count = 0;
    struct span span = { 0 };
    while (!span.is_last) {
        span = scan_cell(&splitter->scanner);
        struct string cell = settle(span);
        if (!VECTOR_PUSH(&splitter->cells, cell))
            return false;
        row.count++;
        row.used = cell.length ? row.count : row.used;
    }
    /* "" alone on a line is how pandas writes a single missing value. */
    if (!row.used && !(row.count == 1 && span.quoted)) {
        if (row.count > 1 && !splitter->hollow_line)
            splitter->hollow_line = row.line;
        if (!row.is_comment && !splitter->blank_line)
            splitter->blank_line = row.line;
        return true;
    }
    row.hollow_line = splitter->hollow_line;
    splitter->hollow_line = 0;
    row.blank_line = splitter->blank_line;
    if (!row.is_comment)
        splitter->blank_line = 0;
    row.cells = arena_copy(arena, splitter->cells.items, (size_t)row.count, sizeof *row.cells);
    return row.cells && VECTOR_PUSH(&splitter->rows, row);
}

bool csv_split(struct csv *csv, int64_t *width, const char *path, struct arena *arena,
               struct error *error)
{
    struct splitter splitter = { .scanner = { .at = text_file_read(path, arena, error),
                                              .line = 1 } };
    if (!splitter.scanner.at)
        return false;
    *width = choose_delimiter(&splitter.scanner);
    *csv = (struct csv){ .delimiter = splitter.scanner.delimiter };
    bool ok = true;
    while (ok && *splitter.scanner.at) {
        int64_t line = splitter.scanner.line;
        ok = split_row(&splitter, arena) || error_no_memory(error);
        if (splitter.scanner.unclosed)
            ok = error_fail(error, ERROR_FILE, "line %" PRId64 " opens a quote that never closes",
                            line);
    }
    free(splitter.cells.items);
    csv->rows = splitter.rows.items;
    csv->count = (int64_t)splitter.rows.count;
    return (arena_defer(arena, free, splitter.rows.items) || error_no_memory(error)) && ok;
}
