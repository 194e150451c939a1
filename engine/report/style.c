#include "engine/report/style.h"

#include <langinfo.h>
#include <math.h>
#include <string.h>
#include <wchar.h>

#include "engine/base/memory.h"

/* Colours follow this letter, as digits of five bits each. */
enum { PAINT_LETTER = 'p', PAINT_DIGITS = 4 };

void style_add(struct text *text, enum style style)
{
    bool painted = style >= STYLE_PAINTED;
    char mark[2 + PAINT_DIGITS] = { STYLE_MARK, (char)(painted ? PAINT_LETTER : 'A' + style) };
    for (int i = 0; i < PAINT_DIGITS; i++)
        mark[2 + i] = (char)('0' + (style >> 5 * i & 31));
    text_add_bytes(text, mark, painted ? sizeof mark : 2);
}

enum style style_from_name(const char *name, size_t length)
{
    static const char *const names[STYLE_COUNT] = {
        [STYLE_PLAIN] = "plain", [STYLE_DIM] = "dim",         [STYLE_BOLD] = "bold",
        [STYLE_OP] = "op",       [STYLE_TYPE] = "type",       [STYLE_TIME] = "time",
        [STYLE_GOOD] = "good",   [STYLE_WARNING] = "warning", [STYLE_ERROR] = "error",
    };
    for (int i = 0; i < STYLE_COUNT; i++)
        if (strlen(names[i]) == length && memcmp(names[i], name, length) == 0)
            return (enum style)i;
    return STYLE_PLAIN;
}

size_t style_next_run(const char **bytes, const char *end, enum style *style)
{
    while (*bytes < end && **bytes == STYLE_MARK) {
        if (++*bytes == end)
            break;
        int letter = (unsigned char)*(*bytes)++, code = letter == PAINT_LETTER ? 0 : letter - 'A';
        for (int i = 0; letter == PAINT_LETTER && i < PAINT_DIGITS && *bytes < end; i++)
            code |= (*(*bytes)++ - '0') << 5 * i;
        *style = (enum style)code;
    }
    const char *mark = memchr(*bytes, STYLE_MARK, (size_t)(end - *bytes));
    return (size_t)((mark ? mark : end) - *bytes);
}

int style_width(const char *bytes, size_t length)
{
    int width = 0;
    enum style style;
    for (const char *end = bytes + length; bytes < end; bytes += length) {
        length = style_next_run(&bytes, end, &style);
        width += utf8_width(bytes, length);
    }
    return width;
}

bool style_has_unicode(void)
{
    return strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
}

char style_ascii(int32_t character)
{
    static const wchar_t glyphs[] = L"─│┼├┤┬┴╭╮╰╯●○◇◆▶▸▾▴·…×↑↓←→█▲◌";
    static const char plain[] = "-|+++++..''*o@B>+v^.~x^v<>#!.";
    const wchar_t *found = wcschr(glyphs, (wchar_t)character);
    return (char)(character >= 0 && character < 0x80 ? character
                  : found                            ? plain[found - glyphs]
                                                     : '?');
}

void style_add_glyphs(struct text *text, const char *glyphs)
{
    if (style_has_unicode()) {
        text_add(text, glyphs);
        return;
    }
    for (const char *end = glyphs + strlen(glyphs); glyphs < end;)
        text_add_bytes(text, &(char){ style_ascii(utf8_next(&glyphs, end)) }, 1);
}

void style_add_bar(struct text *text, double share, int width)
{
    static const char *const parts[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" };
    int64_t eighths = share > 0 ? lround(fmin(share, 1) * width * 8) : 0;
    if (style_has_unicode()) {
        text_repeat(text, "█", eighths / 8);
        text_add(text, parts[eighths % 8]);
    } else {
        text_repeat(text, "#", (eighths + 4) / 8);
    }
}

void style_add_sparkline(struct text *text, const int64_t *counts, int columns)
{
    static const char *const blocks[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
    static const char *const plain[] = { " ", "_", ".", ":", "-", "=", "+", "*", "#" };
    const char *const *levels = style_has_unicode() ? blocks : plain;
    int64_t largest = 1;
    for (int i = 0; i < columns; i++)
        largest = max_i64(largest, counts[i]);
    for (int i = 0; i < columns; i++)
        text_add(text, levels[(int)ceil(8 * (double)counts[i] / (double)largest)]);
}
