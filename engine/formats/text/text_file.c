#include "engine/formats/text/text_file.h"

#include <iconv.h>
#include <string.h>

#include "engine/formats/file.h"
#include "engine/tensor/value.h"

static bool recode(struct string *text, const char *encoding, struct arena *arena,
                   struct error *error)
{
    size_t room = 3 * text->length, left = text->length;
    char *recoded = ARENA_NEW(arena, char, room + 1), *to = recoded, *from = (char *)text->bytes;
    if (!recoded)
        return error_no_memory(error);
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return error_fail(error, ERROR_FILE, "this system cannot read %s; save it as UTF-8",
                          encoding);
    bool ok = iconv(converter, &from, &left, &to, &room) != (size_t)-1;
    iconv_close(converter);
    *text = (struct string){ recoded, (size_t)(to - recoded) };
    return ok ||
           error_fail(error, ERROR_FILE, "it is neither UTF-8 nor %s; save it as UTF-8", encoding);
}

/* NULL for UTF-8. Excel's "Unicode text" is UTF-16, and its plain CSV is in Windows' code page.
 *
 * No detector is asked, since they guess from letter frequencies and a table has few letters.
 * uchardet takes "München" in UTF-8 for Mac Central European, and ICU takes "café" in Windows-1252
 * for UTF-16. */
static const char *encoding_of(const struct string *text)
{
    const char *at = text->bytes, *end = at + text->length;
    if (text_starts_with(at, "\xff\xfe") || (text->length >= 2 && at[0] && !at[1]))
        return "UTF-16LE";
    if (text_starts_with(at, "\xfe\xff") || (text->length >= 2 && !at[0] && at[1]))
        return "UTF-16BE";
    while (at < end) {
        if ((unsigned char)*at < 0x80)
            at++;
        else if (utf8_next(&at, end) == UTF8_INVALID)
            return "WINDOWS-1252";
    }
    return NULL;
}

char *text_file_read(const char *path, struct arena *arena, struct error *error)
{
    struct file file;
    if (!file_open(&file, path, error))
        return NULL;
    size_t length = (size_t)file.seen.st_size;
    char *bytes = ARENA_NEW(arena, char, length + 1);
    bool ok = bytes ? file_read(&file, 0, bytes, length, error) : error_no_memory(error);
    file_close(&file);
    if (!ok)
        return NULL;
    struct string text = { bytes, length };
    const char *encoding = encoding_of(&text);
    bool zipped = text_starts_with(bytes, "PK\3\4");
    if (!zipped && encoding && !recode(&text, encoding, arena, error))
        return NULL;
    if (zipped || strlen(text.bytes) != text.length) {
        error_set(error, ERROR_FILE, "it is %s",
                  zipped ? "a zip archive, such as a workbook; save it as CSV" : "not text");
        return NULL;
    }
    char *to = bytes = (char *)text.bytes;
    for (const char *from = bytes; *from; from++) {
        if (*from == '\xef' && (to == bytes || to[-1] == '\n') &&
            text_starts_with(from, "\xef\xbb\xbf"))
            from += 2;
        else if (*from != '\r' && (*from != '\x1a' || from[1])) /* DOS ends a file with Ctrl-Z */
            *to++ = *from;
        else if (*from == '\r' && from[1] != '\n')
            *to++ = '\n';
    }
    *to = '\0';
    return bytes;
}
