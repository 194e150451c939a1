#include "engine/analysis/policy.h"

#include <string.h>

#include "engine/model/select.h"

static bool find_code(const char *name, enum finding_code *code, struct error *error)
{
    struct nearest nearest = { .wanted = name };
    for (*code = 0; *code < FINDING_CODE_COUNT; ++*code) {
        if (strcmp(finding_code_name(*code), name) == 0)
            return true;
        nearest_offer(&nearest, finding_code_name(*code));
    }
    error_set(error, ERROR_USAGE, "no finding has the code \"%s\"", name);
    nearest_suggest(&nearest, error);
    for (int i = 0; !nearest.best && i < FINDING_CODE_COUNT; i++)
        error_append(error, "%s %s", i ? "," : "; the codes are",
                     finding_code_name((enum finding_code)i));
    return false;
}

bool policy_fail_on(struct policy *policy, const char *text, struct error *error)
{
    enum finding_code code;
    for (enum severity severity = SEVERITY_NOTE; severity <= SEVERITY_ERROR; severity++) {
        if (strcmp(text, severity_name(severity)) == 0) {
            policy->by_severity_given = true;
            policy->least_failing = severity;
            return true;
        }
    }
    if (!find_code(text, &code, error))
        return false;
    policy->failing_codes[code] = true;
    return true;
}

bool policy_ignore(struct policy *policy, const char *text, struct error *error)
{
    size_t length = strcspn(text, ":");
    struct waiver waiver = { .pattern = text[length] ? text + length + 1 : NULL };
    return find_code(label_printf("%.*s", (int)length, text).text, &waiver.code, error) &&
           (VECTOR_PUSH(&policy->waivers, waiver) || error_no_memory(error));
}

static bool covers(const char *pattern, const struct model *model, const struct finding *finding)
{
    if (!pattern || (finding->edge && select_matches_edge(pattern, finding->edge)))
        return true;
    return finding->node && (select_matches_node(pattern, finding->node) ||
                             (pattern[0] == '#' &&
                              select_node(model, pattern, &(struct error){ 0 }) == finding->node));
}

bool policy_waives(const struct policy *policy, const struct model *model,
                   const struct finding *finding)
{
    for (size_t i = 0; i < policy->waivers.count; i++)
        if (policy->waivers.items[i].code == finding->code &&
            covers(policy->waivers.items[i].pattern, model, finding))
            return true;
    return false;
}

bool policy_fails(const struct policy *policy, const struct finding *finding)
{
    return policy->failing_codes[finding->code] ||
           finding->severity >=
               (policy->by_severity_given ? policy->least_failing : SEVERITY_ERROR);
}
