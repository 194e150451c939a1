/* Runs folders in ONNX's test layout: model.onnx, and test_data_set_K with input_I.pb and
 * output_I.pb. */
#ifndef ENGINE_ANALYSIS_CASES_TEST_FOLDER_H
#define ENGINE_ANALYSIS_CASES_TEST_FOLDER_H

#include "engine/analysis/compare.h"
#include "engine/debugger/debugger.h"

enum test_verdict {
    TEST_PASSED,
    TEST_DIFFERS,
    TEST_UNREADABLE, /* a file is missing or does not fit */
    TEST_FAILED,     /* a node failed, or has no implementation */
};

struct test_result {
    enum test_verdict verdict;
    int sets;            /* that were run */
    int64_t fell_back;   /* nodes that ran on the CPU, since the GPU had no kernel for them */
    double max_abs;      /* over all outputs */
    struct error reason; /* unless it passed */
};

/* In a debugger of its own, with the settings and the cancel flag of `like`. `path` may also be one
 * data set, whose model then lies above it. `notes` gets the warnings of ignored attributes. */
void test_folder(const struct debugger *like, const char *path, struct tolerance tolerance,
                 struct test_result *result, struct text *notes);

#endif
