#include "cli/options.h"

#include "base/json_write.h"
#include "base/quantity.h"
#include "base/timestamp.h"
#include "cli/client.h"
#include "cli/interrupt.h"
#include "cli/terminal.h"

#include <errno.h>
#include <getopt.h>

enum { FIRST_LONG_CODE = 256 };

static const struct option_row {
    const char *name;
    char letter;
    const char *placeholder; /* NULL for a flag */
    const char *api_name;
    const char *help;
} OPTIONS[OPTION_COUNT] = {
    [OPTION_POOL] = {"pool", 'p', "POOL", "pool", "the tasks' pool"},
    [OPTION_HANDLER] = {"handler", 0, "HANDLER", "handler", "the tasks' handler"},
    [OPTION_STATE] = {"state", 's', "STATE", "state", "such as queued, running or failed"},
    [OPTION_KEY] = {"key", 'k', "KEY", "key", "tasks with the same key run in order"},
    [OPTION_ERROR_CODE] = {"error-code", 0, "CODE", "error_code", "such as timeout or exit_status"},
    [OPTION_SINCE] = {"since", 0, "WHEN", "finished_after", "finished after this time, or this long ago"},
    [OPTION_UNTIL] = {"until", 0, "WHEN", "finished_before", "finished before this time, or this long ago"},
    [OPTION_LIMIT] = {"limit", 'n', "N", NULL, "list at most this many (20)"},
    [OPTION_PRIORITY] = {"priority", 0, "N", "priority", "higher starts first"},
    [OPTION_DELAY] = {"delay", 0, "DURATION", "delay", "start no sooner than this long from now"},
    [OPTION_AT] = {"at", 0, "TIME", "run_at", "start no sooner than this RFC 3339 time"},
    [OPTION_TIMEOUT] = {"timeout", 't', "DURATION", "timeout", "stop what still runs after this long"},
    [OPTION_ATTEMPTS] = {"attempts", 0, "N", "max_attempts", "try up to this many times"},
    [OPTION_AFTER] = {"after", 0, "ID,...", "after", "wait until these tasks have succeeded"},
    [OPTION_ON_FINISH] = {"on-finish", 0, "HANDLER", "on_finish", "hand the finished task to this handler"},
    [OPTION_IDEMPOTENCY_KEY] = {"idempotency-key", 0, "KEY", "idempotency_key",
                                "a repeat with this key gets the same task"},
    [OPTION_TYPE] = {"type", 0, "MEDIA-TYPE", NULL, "send @FILE as bytes of this type, not as JSON"},
    [OPTION_JOBS] = {"jobs", 'j', "N", NULL, "keep at most this many unfinished (4096)"},
    [OPTION_TEXT] = {"text", 0, NULL, NULL, "take each line as a string, not as JSON"},
    [OPTION_RAW] = {"raw", 'r', NULL, NULL, "print a command's stdout, a URL's body or a string"},
    [OPTION_HALT] = {"halt", 0, NULL, NULL, "cancel the rest at the first failure"},
    [OPTION_QUIET] = {"quiet", 'q', NULL, NULL, "tasks: print only ids; map: show no progress bar"},
    [OPTION_FOLLOW] = {"follow", 'f', NULL, NULL, "go on until the task ends"},
    [OPTION_CREATE] = {"create", 0, NULL, NULL, "create the pool, or replace all its settings"},
    [OPTION_NOW] = {"now", 0, NULL, "now", "cancel running and queued tasks"},
    [OPTION_QUIET_PERIOD] = {"quiet-period", 0, "DURATION", "quiet_period",
                             "keep accepting until it has been idle this long"},
    [OPTION_WAIT] = {"wait", 'w', NULL, NULL, "wait until it has ended"},
    [OPTION_INTERVAL] = {"interval", 'i', "DURATION", NULL, "time between updates (1s)"},
    [OPTION_PATIENCE] = {"patience", 0, "DURATION", NULL, "wait this long for a daemon that goes away (5m)"},
    [OPTION_JSON] = {"json", 0, NULL, NULL, "print the API's own JSON"},
    [OPTION_URL] = {"url", 0, "URL", NULL, "the daemon, in place of TASKPOOL_URL"},
    [OPTION_CACERT] = {"cacert", 0, "FILE", NULL, "certificates to trust, in place of TASKPOOL_CACERT"},
    [OPTION_HELP] = {"help", 'h', NULL, NULL, "show help"},
    [OPTION_VERSION] = {"version", 0, NULL, NULL, "show the version"},
};

static bool is_in(uint64_t set, int name) {
    return set >> name & 1;
}

static int name_of(int code) {
    for (int name = 0; name < OPTION_COUNT; name++)
        if (code == FIRST_LONG_CODE + name || (code && code == OPTIONS[name].letter))
            return name;
    return -1;
}

static void take(struct invocation *invocation, int code, const char *argument) {
    int name = name_of(code == ':' || code == '?' ? optopt : code);
    if (name < 0 && optopt)
        die(STATUS_USAGE,
            "there is no option -%c; see taskpool COMMAND --help, "
            "or put -- before an input that starts with -",
            optopt);
    if (name < 0)
        die(STATUS_USAGE, "there is no option %s; taskpool COMMAND --help lists them", argument);
    const struct option_row *option = &OPTIONS[name];
    if (code == '?')
        die(STATUS_USAGE, "--%s takes no value", option->name);
    /* A variable that a script left empty must not widen a filter. */
    if (code == ':' || (option->placeholder && !*optarg))
        die(STATUS_USAGE, "--%s needs a value: --%s %s", option->name, option->name, option->placeholder);
    if (option->placeholder && invocation->options[name])
        die(STATUS_USAGE, "--%s is given twice; keep one", option->name);
    invocation->options[name] = option->placeholder ? optarg : "true";
    invocation->given |= (uint64_t)1 << name;
}

struct invocation options_parse(int argc, char **argv) {
    struct option long_options[OPTION_COUNT + 1] = {0};
    /* The '-' hands over operands in their place, whatever POSIXLY_CORRECT says. */
    char letters[2 * OPTION_COUNT + 3] = "-:";
    char *end = letters + strlen(letters);
    for (int name = 0; name < OPTION_COUNT; name++) {
        const struct option_row *option = &OPTIONS[name];
        long_options[name] =
            (struct option){option->name, option->placeholder != NULL, NULL, FIRST_LONG_CODE + name};
        if (option->letter)
            end = mempcpy(end, (char[]){option->letter, ':'}, option->placeholder ? 2 : 1);
    }
    /* Operands gather at the start of argv, which getopt has left behind. */
    struct invocation invocation = {.operands = argv + 1};
    for (int code; (code = getopt_long(argc, argv, letters, long_options, NULL)) != -1;) {
        if (code == 1)
            invocation.operands[invocation.operand_count++] = optarg;
        else
            take(&invocation, code, argv[optind - 1]);
    }
    while (optind < argc)
        invocation.operands[invocation.operand_count++] = argv[optind++];
    return invocation;
}

void options_allow(const struct invocation *invocation, uint64_t allowed, const char *command) {
    uint64_t stray = invocation->given & ~allowed;
    if (stray)
        die(STATUS_USAGE, "%s does not take --%s; see taskpool %s --help", command,
            OPTIONS[__builtin_ctzll(stray)].name, command);
}

int64_t options_duration(const struct invocation *invocation, enum option_name name, int64_t default_ms) {
    const char *text = invocation->options[name];
    int64_t ms = default_ms;
    if (text && !duration_parse(text, &ms))
        die(STATUS_USAGE, "--%s: \"%s\" is not a duration; write one as 250ms, 30s or 1h30m",
            OPTIONS[name].name, text);
    return ms;
}

int64_t options_count(const struct invocation *invocation, enum option_name name, int64_t default_count) {
    const char *text = invocation->options[name];
    if (!text)
        return default_count;
    char *end = NULL;
    errno = 0;
    int64_t count = strtoll(text, &end, 10);
    if (*end || errno || count < 1)
        die(STATUS_USAGE, "--%s: \"%s\" is not a whole number above 0", OPTIONS[name].name, text);
    return count;
}

static void append_each(const struct invocation *invocation, uint64_t wanted, struct buffer *out,
                        void (*append)(struct buffer *out, const char *name, const char *value)) {
    for (int name = 0; name < OPTION_COUNT; name++) {
        if (!is_in(wanted & invocation->given, name))
            continue;
        struct buffer value = {0};
        int64_t ago_ms = 0;
        if (is_in(TAKES(SINCE) | TAKES(UNTIL), name) && duration_parse(invocation->options[name], &ago_ms))
            timestamp_append(&value, MAX(clock_wall_ms() - ago_ms, 1));
        append(out, OPTIONS[name].api_name, value.data ?: invocation->options[name]);
        buffer_free(&value);
    }
}

void options_append_query(const struct invocation *invocation, uint64_t wanted, struct buffer *target) {
    append_each(invocation, wanted, target, target_add_query);
}

void options_append_members(const struct invocation *invocation, uint64_t wanted, struct buffer *object) {
    append_each(invocation, wanted, object, json_put_string);
}

void options_append_help(uint64_t wanted, struct buffer *out) {
    for (int name = 0; name < OPTION_COUNT; name++) {
        const struct option_row *option = &OPTIONS[name];
        if (!is_in(wanted, name))
            continue;
        char *usage = xasprintf("%s --%s %s", option->letter ? (char[]){'-', option->letter, ',', 0} : "   ",
                                option->name, option->placeholder ?: "");
        buffer_printf(out, "  %-27s %s\n", usage, option->help);
        free(usage);
    }
}
