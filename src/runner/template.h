/* template.h - text with {{input.a.b}} and {{task.id}} in it. Immutable once compiled. */
#ifndef RUNNER_TEMPLATE_H
#define RUNNER_TEMPLATE_H

#include "runner/handler.h"

/* Where the text goes, which decides what a value may be. */
enum template_use {
    TEMPLATE_STDIN,    /* anything; an object or array as JSON */
    TEMPLATE_VARIABLE, /* the same, but no NUL */
    TEMPLATE_OPERAND,  /* no NUL, object or array */
    TEMPLATE_ARGUMENT, /* the same, and it may not pass for an option */
    TEMPLATE_HEADER,   /* no control character, object or array */
    TEMPLATE_URL,      /* no object or array; percent-encoded */
};

struct template_part {
    enum { PART_TEXT, PART_INPUT, PART_TASK_ID } kind;
    char *text; /* the text itself, or a path such as "input.a.b" */
};

struct template {
    struct template_part *parts;
    size_t count;
    enum template_use use;
    size_t max_length; /* values may not take the text past this */
    bool uses_input, uses_task_id;
};

struct template_values {
    struct input input;
    const char *task_id;
};

/* Braces that belong to some other program, as in {{.Id}}, stay as text. Sets no field in the fault.
 * Free the template whether or not this succeeds. */
bool template_compile(struct template *template, const char *text, enum template_use use, size_t max_length,
                      struct fault *fault);
void template_free(struct template *template);
/* Frees the array too. */
void templates_free(struct template *templates, size_t count);

static inline bool template_is_constant(const struct template *template) {
    return !template->uses_input && !template->uses_task_id;
}

/* Appends the text. The fault's field is the path of the value at fault, and never shows the value. */
bool template_render(const struct template *template, const struct template_values *values,
                     struct buffer *out, struct fault *fault);

/* The path of the first value that comes from the input, or NULL. */
const char *template_first_input(const struct template *template);

#endif
