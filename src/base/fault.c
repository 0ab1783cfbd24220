#include "base/fault.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool fault_set(struct fault *fault, const char *field, const char *format, ...) {
    /* Built aside, since an argument may be the fault's earlier text. */
    struct fault filled = {0};
    snprintf(filled.field, sizeof filled.field, "%s", field ? field : "");
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(filled.message, sizeof filled.message, format, arguments);
    va_end(arguments);
    *fault = filled;
    return false;
}

bool fault_within(struct fault *fault, const char *format, ...) {
    char outer[sizeof fault->field];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(outer, sizeof outer, format, arguments);
    va_end(arguments);
    bool dotted = fault->field[0] != '\0' && fault->field[0] != '[';
    char *path = xasprintf("%s%s%s", outer, dotted ? "." : "", fault->field);
    snprintf(fault->field, sizeof fault->field, "%s", path);
    free(path);
    return false;
}
