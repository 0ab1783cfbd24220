#include "runner/params.h"

#include "runner/plan.h"

#include <regex.h>

enum { VALUE_MAX = 1024 * 1024 };

struct param {
    struct template value;
    regex_t pattern;
    bool compiled;
};

static bool compile_path(struct param *param, const char *path, struct fault *fault) {
    char *text = xasprintf("{{input.%s}}", path);
    bool compiled = template_compile(&param->value, text, TEMPLATE_OPERAND, VALUE_MAX, fault);
    free(text);
    return (compiled && param->value.count == 1 && param->value.uses_input) ||
           fault_set(fault, NULL, "\"%s\" is not a path in the input; write it as in file.name", path);
}

static bool compile_pattern(struct param *param, const char *pattern, struct fault *fault) {
    /* regcomp would quietly read \d as the letter d. */
    for (const char *at = strchr(pattern, '\\'); at && at[1]; at = strchr(at + 2, '\\'))
        if (at[1] == 'd')
            return fault_set(fault, NULL, "POSIX patterns have no \\d; write [0-9]");
    char *anchored = xasprintf("^(%s)$", pattern);
    int error = regcomp(&param->pattern, anchored, REG_EXTENDED | REG_NOSUB);
    free(anchored);
    param->compiled = error == 0;
    if (param->compiled)
        return true;
    char reason[128];
    regerror(error, &param->pattern, reason, sizeof reason);
    return fault_set(fault, NULL, "\"%s\" is not a POSIX extended regular expression: %s", pattern, reason);
}

bool params_prepare(struct handler *handler, struct fault *fault) {
    const struct pairs *given = &handler->params;
    handler->plan->param_count = given->names.count;
    if (given->names.count > 0)
        handler->plan->params = xcalloc(given->names.count, sizeof(struct param));
    for (size_t i = 0; i < given->names.count; i++) {
        struct param *param = &handler->plan->params[i];
        if (!compile_path(param, given->names.items[i], fault) ||
            !compile_pattern(param, given->values.items[i], fault))
            return fault_within(fault, "params.%s", given->names.items[i]);
    }
    return true;
}

void params_free(struct handler *handler) {
    struct param *params = handler->plan->params;
    for (size_t i = 0; i < handler->plan->param_count; i++) {
        template_free(&params[i].value);
        if (params[i].compiled)
            regfree(&params[i].pattern);
    }
    free(params);
}

bool params_check(const struct handler *handler, struct input input, struct fault *fault) {
    for (size_t i = 0; i < handler->plan->param_count; i++) {
        const struct param *param = &handler->plan->params[i];
        const char *path = template_first_input(&param->value);
        struct buffer text = {0};
        bool fits = template_render(&param->value, &(struct template_values){.input = input}, &text, fault) &&
                    (regexec(&param->pattern, text.data, 0, NULL, 0) == 0 ||
                     fault_set(fault, path, "%s must match %s", path, handler->params.values.items[i]));
        buffer_free(&text);
        if (!fits)
            return false;
    }
    return true;
}
