/* The child's program is built into ours, so the two are of one version wherever ours is copied. */

#include <string.h>
#include <unistd.h>
#include <zip.h>

#include "engine/runtimes/child.h"

static const struct {
    const char *name, *text;
} files[] = {
#include "generated/child.inc"
};

static bool add_files(zip_t *archive)
{
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        zip_source_t *source = zip_source_buffer(archive, files[i].text, strlen(files[i].text), 0);
        zip_int64_t index = source ? zip_file_add(archive, files[i].name, source, 0) : -1;
        if (index < 0)
            zip_source_free(source);
        if (index < 0 ||
            zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0) != 0)
            return false;
    }
    return true;
}

static bool copy_out(zip_source_t *memory, int descriptor)
{
    char block[16384];
    zip_int64_t length = zip_source_open(memory) == 0 ? 1 : -1;
    while (length > 0 && (length = zip_source_read(memory, block, sizeof block)) > 0)
        length = write(descriptor, block, (size_t)length) == length ? length : -1;
    return length == 0;
}

bool child_write_program(int descriptor)
{
    zip_source_t *memory = zip_source_buffer_create(NULL, 0, 0, NULL);
    zip_t *archive = memory ? zip_open_from_source(memory, ZIP_TRUNCATE, NULL) : NULL;
    if (archive)
        zip_source_keep(memory);
    bool closed = archive && add_files(archive) && zip_close(archive) == 0;
    if (archive && !closed)
        zip_discard(archive);
    bool ok = closed && copy_out(memory, descriptor);
    zip_source_free(memory);
    return ok;
}
