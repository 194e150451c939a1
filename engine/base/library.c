#include "engine/base/library.h"

#include <dlfcn.h>
#include <string.h>

bool library_load(const struct library *library, const struct library_function *functions,
                  size_t count, struct error *error)
{
    void *handle = dlopen(library->file, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    if (!handle)
        return error_fail(error, ERROR_UNSUPPORTED, "%s: %s", library->needed, dlerror());
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        void *address = dlsym(handle, functions[i].name);
        memcpy(functions[i].pointer, (const void *)&address, sizeof address);
        if (!address && !functions[i].optional)
            ok = error_fail(error, ERROR_UNSUPPORTED, "%s: %s was built without %s",
                            library->needed, library->file, functions[i].name);
    }
    dlclose(handle);
    return ok;
}
