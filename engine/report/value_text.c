#include "engine/report/value_text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/report/style.h"

enum {
    MOST_UNELIDED = 1000,
    EDGE_ITEMS = 3,
    WIDEST_ALIGNED = 24,
};

struct label label_real(double x, int digits)
{
    if (isnan(x))
        return label_printf("nan");
    bool whole = fabs(x) < 1e7 && (x == floor(x) || fabs(x) >= pow(10, digits - 1));
    return whole ? label_printf("%.0f", x) : label_printf("%.*g", digits, x);
}

/* What %g makes of the decimal `digits` times ten to the `exponent`, with the point after the first
 * of the `precision` digits. The exponent has at most two digits. */
static void write_decimal(char *to, int64_t digits, int precision, int exponent)
{
    bool scientific = exponent < -4 || exponent >= precision;
    int whole = scientific ? 1 : exponent + 1, count = precision;
    char figures[16];
    for (int i = precision; i-- > 0; digits /= 10)
        figures[i] = (char)('0' + digits % 10);
    while (count > 1 && count > whole && figures[count - 1] == '0')
        count--;
    for (int i = whole > 0 ? 0 : whole - 1; i < count; i++) {
        if (i == whole)
            *to++ = '.';
        *to++ = (char)(i < 0 ? '0' : figures[i]);
    }
    if (scientific) {
        *to++ = 'e';
        *to++ = exponent < 0 ? '-' : '+';
        *to++ = (char)('0' + abs(exponent) / 10);
        *to++ = (char)('0' + abs(exponent) % 10);
    }
    *to = '\0';
}

/* `label_exact` for a float32 of an everyday size, without the printf and strtof that would take
 * most of a large dump's time. A float32 times a power of ten up to 1e12 is exact in a double, so
 * it rounds as in printf. False for a number that would need another power. */
static bool write_float_quickly(char *to, double x)
{
    static const double powers[] = { 1,   1e1, 1e2, 1e3,  1e4,  1e5, 1e6,
                                     1e7, 1e8, 1e9, 1e10, 1e11, 1e12 };
    double size = fabs(x);
    if (signbit(x))
        *to++ = '-';
    if (size == 0) {
        write_decimal(to, 0, 1, 0);
        return true;
    }
    if (!(size >= 1e-7 && size < 1e6) || (float)size != size)
        return false;
    int exponent = 5;
    while (size * powers[5 - exponent] < 1e5 && exponent > -7)
        exponent--;
    for (int precision = 6; precision - 1 - exponent < (int)COUNT_OF(powers); precision++) {
        double power = powers[precision - 1 - exponent], digits = nearbyint(size * power);
        if (precision > 9 || digits >= powers[precision])
            return false;
        if ((float)(digits / power) == size) {
            write_decimal(to, (int64_t)digits, precision, exponent);
            return true;
        }
    }
    return false;
}

struct label label_exact(double x, enum dtype dtype)
{
    bool wide = dtype == DTYPE_F64;
    struct label quick;
    if (!wide && write_float_quickly(quick.text, x))
        return quick;
    for (int digits = wide ? 15 : 6;; digits++) {
        struct label label = isnan(x) ? label_printf("nan") : label_printf("%.*g", digits, x);
        if (isnan(x) || digits == 17 ||
            (wide ? strtod(label.text, NULL) : strtof(label.text, NULL)) == x)
            return label;
    }
}

static struct label label_in_format(double x, enum dtype dtype, char format)
{
    if (format == 'g' || !isfinite(x))
        return label_exact(x, dtype);
    if (format == 'f' || format == 'e')
        return label_printf(format == 'f' ? "%.6f" : "%.6e", x);
    return label_real(x, dtype == DTYPE_F64 ? 9 : 6);
}

void element_text(struct text *out, const struct value *tensor, int64_t index, char format)
{
    enum dtype dtype = tensor->dtype;
    if (dtype == DTYPE_STRING) {
        const struct string *string = tensor_at(tensor, index);
        text_add(out, "\"");
        text_add_visible(out, string->bytes, string->length);
        text_add(out, "\"");
    } else if (format == 'x') {
        const unsigned char *bytes = tensor_at(tensor, index);
        text_add(out, "0x");
        for (size_t i = dtype_size(dtype); i-- > 0;)
            text_printf(out, "%02x", bytes[i]);
    } else if (dtype == DTYPE_C64 || dtype == DTYPE_C128) {
        enum dtype part = dtype == DTYPE_C64 ? DTYPE_F32 : DTYPE_F64;
        double imaginary = element_f64(part, tensor->data, 2 * index + 1);
        text_printf(out, "%s%s%sj",
                    label_in_format(element_f64(part, tensor->data, 2 * index), part, format).text,
                    imaginary < 0 ? "-" : "+", label_in_format(fabs(imaginary), part, format).text);
    } else if (dtype_is_float(dtype)) {
        text_add(out, label_in_format(tensor_f64(tensor, index), dtype, format).text);
    } else if (dtype == DTYPE_BOOL) {
        text_add(out, tensor_i64(tensor, index) ? "true" : "false");
    } else {
        text_printf(out, dtype == DTYPE_U64 ? "%" PRIu64 : "%" PRId64, tensor_i64(tensor, index));
    }
}

struct label label_element(const struct value *tensor, int64_t index)
{
    struct text text = { 0 };
    element_text(&text, tensor, index, 0);
    struct label label = label_printf("%s", text_string(&text));
    text_free(&text);
    return label;
}

/* A tensor is walked twice: to measure the cells that will show, and then to write them. */
struct printer {
    struct text *out; /* NULL while measuring */
    const struct value *tensor;
    char format;
    int width, column;
    int64_t edge_items[MAX_RANK]; /* shown at each end of an axis; 0 for all */
    int64_t strides[MAX_RANK];
    int before, after; /* the widest cell on each side of the decimal point */
    struct text cell;
};

static void print_plain(struct printer *printer, const char *string, int64_t times)
{
    if (printer->out && times > 0) {
        text_repeat(printer->out, string, times);
        printer->column += (int)((int64_t)strlen(string) * times);
    }
}

static void print_break(struct printer *printer, int lines, int indent)
{
    print_plain(printer, "\n", lines);
    printer->column = 0;
    print_plain(printer, " ", indent);
}

static void print_element(struct printer *printer, int64_t offset)
{
    const struct value *tensor = printer->tensor;
    text_truncate(&printer->cell, 0);
    element_text(&printer->cell, tensor, offset, printer->format);
    const char *cell = text_string(&printer->cell);
    int width = utf8_width(cell, printer->cell.length);
    int before = tensor->dtype == DTYPE_STRING ? 0 : (int)strcspn(cell, ".");
    if (!printer->out) {
        printer->before = (int)max_i64(printer->before, before);
        printer->after = (int)max_i64(printer->after, min_i64(width - before, WIDEST_ALIGNED));
        return;
    }

    bool alarming = dtype_is_float(tensor->dtype) && !isfinite(tensor_f64(tensor, offset));
    print_plain(printer, " ", printer->before - before);
    if (alarming)
        style_add(printer->out, STYLE_ERROR);
    text_add(printer->out, cell);
    printer->column += width;
    if (alarming)
        style_add(printer->out, STYLE_PLAIN);
    print_plain(printer, " ", printer->after - (width - before));
}

static void print_separator(struct printer *printer, int axis)
{
    int rank = printer->tensor->shape.rank;
    if (axis < rank - 1)
        print_break(printer, axis < rank - 2 ? 2 : 1, axis + 1);
    else if (printer->column + 2 + printer->before + printer->after + rank > printer->width)
        print_break(printer, 1, rank);
    else
        print_plain(printer, " ", printer->after ? 2 : 1);
}

static void print_axis(struct printer *printer, int axis, int64_t offset)
{
    if (axis == printer->tensor->shape.rank) {
        print_element(printer, offset);
        return;
    }
    int64_t size = printer->tensor->shape.dims[axis], edge = printer->edge_items[axis];
    print_plain(printer, "[", 1);
    for (int64_t i = 0; i < size; i++) {
        if (i)
            print_separator(printer, axis);
        if (edge && i == edge && size > 2 * edge) {
            print_plain(printer, "...", 1);
            i = size - edge - 1;
        } else {
            print_axis(printer, axis + 1, offset + i * printer->strides[axis]);
        }
    }
    print_plain(printer, "]", 1);
}

static void tensor_text(struct text *out, const struct value *tensor, char format, int width)
{
    if (!tensor->count) {
        text_add(out, "[]");
        return;
    }
    struct printer printer = { .tensor = tensor, .format = format, .width = width };
    shape_strides(&tensor->shape, printer.strides);
    /* Outer axes show only their first and last, so that a feature map fits on a screen. */
    for (int i = 0; i < tensor->shape.rank && tensor->count > MOST_UNELIDED && format != 'a'; i++)
        printer.edge_items[i] = i < tensor->shape.rank - 2 ? 1 : EDGE_ITEMS;

    /* A single row has nothing to line up with, unless it wraps. */
    bool one_row =
        tensor->shape.rank && tensor->count == tensor->shape.dims[tensor->shape.rank - 1];
    print_axis(&printer, 0, 0);
    if (one_row && tensor->count * (printer.before + printer.after + 2) < width - 20)
        printer.before = printer.after = 0;
    printer.out = out;
    print_axis(&printer, 0, 0);
    out->failed |= printer.cell.failed;
    text_free(&printer.cell);
}

static void map_text(struct text *out, const struct value *map, char format)
{
    int64_t count = map->items[MAP_KEYS]->count;
    int64_t shown = format == 'a' ? count : min_i64(count, MOST_UNELIDED / 10);
    text_add(out, "{");
    for (int64_t i = 0; i < shown; i++) {
        text_add(out, i ? ", " : "");
        element_text(out, map->items[MAP_KEYS], i, 0);
        text_add(out, ": ");
        element_text(out, map->items[MAP_VALUES], i, format);
    }
    text_add(out, shown < count ? ", ...}" : "}");
}

void value_text(struct text *out, const struct value *value, char format, int width)
{
    if (value->kind == VALUE_TENSOR) {
        tensor_text(out, value, format, width);
        return;
    }
    if (value->kind == VALUE_MAP) {
        map_text(out, value, format);
        return;
    }
    text_add(out, value->count ? "" : "(empty)");
    for (int64_t i = 0; i < value->count; i++) {
        text_add(out, i ? "\n" : "");
        if (i == EDGE_ITEMS && value->count > 20 && format != 'a') {
            text_add(out, "...");
            i = value->count - EDGE_ITEMS - 1;
            continue;
        }
        const struct value *item = value->items[i];
        style_add(out, STYLE_DIM);
        if (value->kind == VALUE_SEQUENCE)
            text_printf(out, "%" PRId64 ": ", i);
        if (item->kind != VALUE_MAP)
            text_printf(out, "%s\n", label_value(item).text);
        style_add(out, STYLE_PLAIN);
        value_text(out, item, format, width);
    }
}
