/* `diagnose --all`: the search for the sample to report on. */

#include "engine/analysis/diagnose/diagnose.h"
#include "engine/debugger/samples.h"

struct search {
    struct debugger *debugger;
    const struct policy *policy;
    struct guilty_sample *guilty;
    int gravity; /* of that sample */
};

static bool diagnose_sample(void *context, bool *stop, struct error *error)
{
    struct search *search = context;
    struct debugger *debugger = search->debugger;
    struct arena arena = { 0 };
    struct findings findings = { .arena = &arena };
    int64_t blocked, sample = debugger->runtime->inputs.sample;
    bool ok = (sample ? diagnose_run : diagnose)(debugger, &findings, &blocked, error);
    int gravity = 0;
    for (size_t i = 0; ok && i < findings.count; i++) {
        const struct finding *finding = &findings.items[i];
        if (policy_waives(search->policy, debugger->runtime->model, finding))
            continue;
        *stop |= policy_fails(search->policy, finding);
        if (finding->step || finding->code == FINDING_AXIS_CLASH)
            gravity = (int)max_i64(gravity, finding->severity + 1);
    }
    search->guilty->warned += gravity > SEVERITY_WARNING;
    if (*stop || gravity > search->gravity) {
        search->guilty->sample = sample;
        search->gravity = gravity;
    }
    arena_free(&arena);
    return ok;
}

bool diagnose_samples(struct debugger *debugger, const struct policy *policy,
                      struct guilty_sample *guilty, struct error *error)
{
    struct search search = { debugger, policy, guilty, 0 };
    struct sweep sweep = { .visit = diagnose_sample, .context = &search };
    *guilty = (struct guilty_sample){ 0 };
    bool ok = samples_visit(debugger, &sweep, error);
    guilty->visited = sweep.visited;
    return ok && samples_load_quietly(debugger, guilty->sample, error);
}
