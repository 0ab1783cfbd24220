/* injection.h - finds settings through which a task's input would be run as code.
 *
 * It knows the common shells, interpreters and wrappers. It catches an author's slip, and cannot know
 * what a program does with its arguments. */
#ifndef RUNNER_INJECTION_H
#define RUNNER_INJECTION_H

#include "runner/template.h"

/* `arguments` are the compiled handler->argv. The fault's field is an index: "[2]". */
bool injection_check_command(const struct handler *handler, const struct template *arguments,
                             bool stdin_has_input, struct fault *fault);

/* Whether input may set this environment variable. Sets no field in the fault. */
bool injection_check_variable(struct span name, struct fault *fault);

#endif
