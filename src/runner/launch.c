#include "runner/launch.h"

#include "runner/injection.h"
#include "runner/plan.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* Linux takes 128 KiB for one argument or variable, its NUL included, and 6 MiB at most for all. */
enum { STRING_MAX = 128 * 1024 - 1, STRINGS_MAX = 6 * 1024 * 1024 };

static const char DEFAULT_PATH[] = "/usr/local/bin:/usr/bin:/bin";
static const char *const INHERITED[] = {"PATH", "HOME", "LANG", "TZ", "TMPDIR"};

struct launch_plan {
    char *program; /* absolute */
    char *cwd;
    struct template *arguments, *variables; /* a variable is NAME=value */
    size_t argument_count, variable_count;
    struct strings inherited; /* NAME=value, for what `env` leaves unset */
    struct template stdin_text;
    size_t max_total; /* bytes of arguments and environment */
    bool uses_input;
};

static bool compile(struct handler *handler, struct template *template, const char *text,
                    enum template_use use, struct fault *fault) {
    size_t max_length = use == TEMPLATE_STDIN ? SIZE_MAX : STRING_MAX;
    if (!template_compile(template, text, use, max_length, fault))
        return false;
    if (strlen(text) > max_length)
        return fault_set(fault, NULL, "this is longer than the system's limit of %d bytes", STRING_MAX);
    if (handler->kind == HANDLER_WORKER && !template_is_constant(template))
        return fault_set(fault, NULL,
                         "a worker serves many tasks, so {{input}} and {{task.id}} cannot go here; read them "
                         "from each task's line, or make this a command");
    handler->plan->launch->uses_input |= template->uses_input;
    return true;
}

static bool prepare_arguments(struct handler *handler, struct fault *fault) {
    struct launch_plan *plan = handler->plan->launch;
    if (handler->argv.count == 0 || handler->argv.items[0][0] == '\0')
        return fault_set(fault, NULL, "name a program and its arguments, as in [python3, job.py]");
    plan->argument_count = handler->argv.count;
    plan->arguments = xcalloc(plan->argument_count, sizeof *plan->arguments);
    enum template_use use = TEMPLATE_ARGUMENT;
    for (size_t i = 0; i < plan->argument_count; i++) {
        if (!compile(handler, &plan->arguments[i], handler->argv.items[i], use, fault))
            return fault_within(fault, "[%zu]", i);
        if (strcmp(handler->argv.items[i], "--") == 0)
            use = TEMPLATE_OPERAND;
    }
    bool stdin_has_input = !handler->stdin_template || plan->stdin_text.uses_input;
    return injection_check_command(handler, plan->arguments, stdin_has_input, fault);
}

static bool prepare_variable(struct handler *handler, size_t index, struct fault *fault) {
    const char *name = handler->env.names.items[index];
    if (name[0] == '\0' || strpbrk(name, "={"))
        return fault_set(fault, NULL, "a variable's name cannot be empty, or hold \"=\" or a template");
    if (strcmp(name, "TASKPOOL_TASK_ID") == 0 || strcmp(name, "TASKPOOL_ATTEMPT") == 0)
        return fault_set(fault, NULL, "%s is set for each task; choose another name", name);
    struct template *variable = &handler->plan->launch->variables[index];
    char *text = xasprintf("%s=%s", name, handler->env.values.items[index]);
    bool compiled = compile(handler, variable, text, TEMPLATE_VARIABLE, fault);
    free(text);
    return compiled && (!variable->uses_input || injection_check_variable(span_of(name), fault));
}

static void inherit(struct handler *handler, const char *name, const char *value) {
    if (value && !strings_contain(&handler->env.names, name))
        strings_add(&handler->plan->launch->inherited, xasprintf("%s=%s", name, value));
}

static bool prepare_environment(struct handler *handler, struct fault *fault) {
    struct launch_plan *plan = handler->plan->launch;
    plan->variable_count = handler->env.names.count;
    plan->variables = xcalloc(plan->variable_count + 1, sizeof *plan->variables);
    for (size_t i = 0; i < plan->variable_count; i++)
        if (!prepare_variable(handler, i, fault))
            return fault_within(fault, "env.%s", handler->env.names.items[i]);
    for (size_t i = 0; i < COUNT_OF(INHERITED); i++)
        inherit(handler, INHERITED[i], getenv(INHERITED[i]));
    if (!getenv("PATH"))
        inherit(handler, "PATH", DEFAULT_PATH);
    if (handler->kind == HANDLER_WORKER)
        inherit(handler, "PYTHONUNBUFFERED", "1");
    return true;
}

/* The caller frees the result. */
static char *resolve(const char *folder, const char *path) {
    return path[0] == '/' ? xstrdup(path) : xasprintf("%s/%s", folder, path);
}

static mode_t file_type(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? status.st_mode & S_IFMT : 0;
}

static bool is_program(const char *path) {
    return file_type(path) == S_IFREG && access(path, X_OK) == 0;
}

/* The caller frees the result, which is NULL if no folder has the program. */
static char *search_path(const struct handler *handler, const char *folder, const char *name) {
    const char *path = getenv("PATH");
    for (size_t i = 0; i < handler->env.names.count; i++)
        if (strcmp(handler->env.names.items[i], "PATH") == 0)
            path = handler->env.values.items[i];
    for (const char *at = path ? path : DEFAULT_PATH; *at; at += *at == ':') {
        int length = (int)strcspn(at, ":");
        char *entry = xasprintf("%.*s/%s", length, at, name);
        char *candidate = resolve(folder, entry);
        free(entry);
        if (length > 0 && is_program(candidate))
            return candidate;
        free(candidate);
        at += length;
    }
    return NULL;
}

static bool explain_missing_program(const char *name, const char *beside, struct fault *fault) {
    bool is_path = strchr(name, '/');
    if (!is_path && file_type(beside) == S_IFREG)
        return fault_set(fault, "[0]",
                         "the program \"%s\" is not on PATH; for the one in this folder, "
                         "write ./%s",
                         name, name);
    if (file_type(beside) == S_IFREG)
        return fault_set(fault, "[0]", "\"%s\" is not executable; run chmod +x %s", name, beside);
    if (strchr(name, ' '))
        return fault_set(fault, "[0]",
                         "there is no program \"%.*s ...\"; no shell splits the text, so give each argument "
                         "as an item of the list, as in [ls, -l]",
                         (int)strcspn(name, " ="), name);
    if (is_path)
        return fault_set(fault, "[0]", "there is no program \"%s\" (looked for %s); correct the path", name,
                         beside);
    return fault_set(fault, "[0]", "the program \"%s\" is not on PATH; install it, or give its full path",
                     name);
}

static bool find_program(struct handler *handler, const char *folder, struct fault *fault) {
    struct launch_plan *plan = handler->plan->launch;
    const char *name = handler->argv.items[0];
    char *beside = resolve(folder, name);
    if (!strchr(name, '/'))
        plan->program = search_path(handler, folder, name);
    else if (is_program(beside))
        plan->program = xstrdup(beside);
    bool found = plan->program || explain_missing_program(name, beside, fault);
    free(beside);
    return found;
}

bool launch_prepare(struct handler *handler, const char *folder, struct fault *fault) {
    struct launch_plan *plan = handler->plan->launch = xcalloc(1, sizeof *plan);
    char absolute[PATH_MAX];
    if (!realpath(folder ? folder : ".", absolute))
        return fault_set(fault, HANDLER_KIND_NAMES[handler->kind], "cannot find the file's folder: %m");
    /* The kernel also counts the program's path, twice for a script. */
    plan->max_total = (size_t)MIN(sysconf(_SC_ARG_MAX), STRINGS_MAX) - 2 * (size_t)PATH_MAX;

    if (handler->stdin_template &&
        !compile(handler, &plan->stdin_text, handler->stdin_template, TEMPLATE_STDIN, fault))
        return fault_within(fault, "stdin");
    if (!prepare_environment(handler, fault))
        return false;
    if (!prepare_arguments(handler, fault) || !find_program(handler, absolute, fault))
        return fault_within(fault, "%s", HANDLER_KIND_NAMES[handler->kind]);
    plan->cwd = resolve(absolute, handler->cwd ? handler->cwd : absolute);
    return file_type(plan->cwd) == S_IFDIR ||
           fault_set(fault, "cwd", "there is no folder \"%s\"; create it, or correct the path", plan->cwd);
}

void launch_plan_free(struct launch_plan *plan) {
    if (!plan)
        return;
    free(plan->program);
    free(plan->cwd);
    templates_free(plan->arguments, plan->argument_count);
    templates_free(plan->variables, plan->variable_count);
    strings_free(&plan->inherited);
    template_free(&plan->stdin_text);
    free(plan);
}

static bool render_strings(const struct template *templates, size_t count,
                           const struct template_values *values, struct buffer *text, struct fault *fault) {
    for (size_t i = 0; i < count; i++) {
        if (!template_render(&templates[i], values, text, fault))
            return false;
        buffer_append_char(text, '\0');
    }
    return true;
}

/* Points a NULL-ended list at the next `count` strings, and returns what follows them. */
static char *point_at(char **list, size_t count, char *text) {
    for (size_t i = 0; i < count; i++, text += strlen(text) + 1)
        list[i] = text;
    list[count] = NULL;
    return text;
}

bool launch_render(const struct handler *handler, const struct template_values *values, int64_t attempt,
                   struct launch *launch, struct fault *fault) {
    const struct launch_plan *plan = handler->plan->launch;
    *launch = (struct launch){.program = plan->program, .cwd = plan->cwd, .limits = handler->limits};
    struct buffer *text = &launch->text;
    if (!render_strings(plan->arguments, plan->argument_count, values, text, fault) ||
        !render_strings(plan->variables, plan->variable_count, values, text, fault))
        return false;
    for (size_t i = 0; i < plan->inherited.count; i++)
        buffer_append(text, plan->inherited.items[i], strlen(plan->inherited.items[i]) + 1);
    size_t variable_count = plan->variable_count + plan->inherited.count;
    if (attempt > 0) {
        buffer_printf(text, "TASKPOOL_TASK_ID=%s%cTASKPOOL_ATTEMPT=%lld%c", values->task_id, '\0',
                      (long long)attempt, '\0');
        variable_count += 2;
    }
    size_t pointers_size = (plan->argument_count + variable_count + 2) * sizeof(char *);
    if (text->length + pointers_size > plan->max_total)
        return fault_set(fault, "input",
                         "the arguments and environment would pass the system's limit of %zu bytes; send "
                         "shorter values",
                         plan->max_total);
    size_t stdin_start = text->length;
    if (!template_render(&plan->stdin_text, values, text, fault))
        return false;

    launch->argv = xmalloc(pointers_size);
    launch->envp = launch->argv + plan->argument_count + 1;
    point_at(launch->envp, variable_count, point_at(launch->argv, plan->argument_count, text->data));
    /* A program that finds its files through argv[0], as Python does, must not depend on `cwd`. */
    if (strchr(handler->argv.items[0], '/'))
        launch->argv[0] = plan->program;
    launch->stdin_bytes = handler->stdin_template
                              ? (struct span){text->data + stdin_start, text->length - stdin_start}
                              : values->input.content;
    return true;
}

void launch_free(struct launch *launch) {
    free(launch->argv);
    buffer_free(&launch->text);
}

bool launch_check_input(const struct handler *handler, const struct template_values *values,
                        struct fault *fault) {
    if (!handler->plan->launch->uses_input)
        return true;
    struct launch launch;
    bool rendered = launch_render(handler, values, INT64_MAX, &launch, fault);
    launch_free(&launch);
    return rendered;
}
