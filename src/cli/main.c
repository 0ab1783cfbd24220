/* taskpool, the command-line client: its commands, their help, and the way from argv to one of them. */
#include "base/version.h"
#include "cli/client.h"
#include "cli/commands.h"
#include "cli/interrupt.h"
#include "cli/terminal.h"
#include "config/names.h"

#define DEFAULT_URL "http://127.0.0.1:8470"
#define DEFAULT_PATIENCE_MS (5 * MINUTE_MS)
#define COMMON_OPTIONS (TAKES(URL) | TAKES(CACERT) | TAKES(HELP))
#define ANY SIZE_MAX

#define INPUT_HELP                                                                                           \
    "INPUT is JSON, name=value pairs or @FILE (@- for stdin). A value that is valid\n"                       \
    "JSON is sent as that, and any other as a string.\n"

static const struct command {
    const char *name, *operands;
    size_t least, most;
    command_function *run;
    uint64_t options;
    const char *summary, *details, *examples;
} COMMANDS[] = {
    {"run", "HANDLER [INPUT]", 1, ANY, command_run,
     SUBMIT_OPTIONS | TAKES(TYPE) | TAKES(PATIENCE) | TAKES(JSON), "Run a task and show its output",
     "Streams a command's stdout and stderr and exits with its code; prints any other\n"
     "handler's result. Ctrl-C cancels the task.\n" INPUT_HELP,
     "  taskpool run thumbnail src=cat.png dst=small.png\n"
     "  taskpool run ocr --type application/pdf @scan.pdf > scan.txt\n"},
    {"submit", "HANDLER [INPUT]", 1, ANY, command_submit,
     SUBMIT_OPTIONS | TAKES(TYPE) | TAKES(PATIENCE) | TAKES(JSON), "Submit a task and print its id",
     INPUT_HELP,
     "  id=$(taskpool submit report @query.json --delay 10m)\n"
     "  taskpool submit notify --after \"$id\"\n"},
    {"map", "HANDLER [name=value...]", 1, ANY, command_map,
     TASK_OPTIONS | TAKES(ATTEMPTS) | TAKES(JOBS) | TAKES(TEXT) | TAKES(RAW) | TAKES(HALT) | TAKES(QUIET) |
         TAKES(PATIENCE) | TAKES(JSON),
     "Run a task for each line of stdin",
     "Prints a result a line, in the order of the input, and exits with 1 if any\n"
     "failed. Waits when the pool is full. Ctrl-C cancels the unfinished tasks.\n"
     "Each line is JSON, or text that fills the pairs: {} is the line, {.} drops its\n"
     "extension, {/} its folder and {/.} both. name:={} takes the line as JSON.\n",
     "  taskpool map classify < inputs.jsonl > results.jsonl\n"
     "  ls *.png | taskpool map thumbnail src={} dst=small/{.}.jpg\n"},
    {"tasks", "", 0, 0, command_tasks, FILTER_OPTIONS | TAKES(LIMIT) | TAKES(QUIET) | TAKES(JSON),
     "List tasks, newest first", "", "  taskpool tasks --state failed --since 1h\n"},
    {"show", "ID", 1, 1, command_show, TAKES(JSON), "Show a task's input, result and attempts", "",
     "  taskpool show t_19f3a0c2b7e000 --json | jq .result\n"},
    {"logs", "ID", 1, 1, command_logs, TAKES(FOLLOW) | TAKES(PATIENCE), "Print a task's stdout and stderr",
     "Ctrl-C leaves the task running.\n", "  taskpool logs -f t_19f3a0c2b7e000\n"},
    {"wait", "ID...", 1, ANY, command_wait, TAKES(PATIENCE) | TAKES(JSON), "Wait until tasks have ended",
     "Exits as run would for the first that did not succeed.\n",
     "  taskpool wait \"$first\" \"$second\" && echo done\n"},
    {"cancel", "[ID...]", 0, ANY, command_cancel,
     FILTER_OPTIONS | TAKES(WAIT) | TAKES(PATIENCE) | TAKES(JSON), "Cancel tasks, by id or by filter", "",
     "  taskpool cancel t_19f3a0c2b7e000\n"
     "  taskpool cancel --pool images --state queued\n"},
    {"retry", "[ID...]", 0, ANY, command_retry, FILTER_OPTIONS | TAKES(WAIT) | TAKES(PATIENCE) | TAKES(JSON),
     "Queue failed tasks again, by id or by filter",
     "Filters match failed tasks unless --state says cancelled or discarded.\n",
     "  taskpool retry --handler notify --since 2h\n"},
    {"pools", "[POOL]", 0, 1, command_pools, TAKES(JSON), "List the pools, or show one in full", "",
     "  taskpool pools images\n"},
    {"top", "", 0, 0, command_top, TAKES(INTERVAL) | TAKES(JSON), "Watch the pools live",
     "The arrow keys, or j and k, choose the pool whose threads are shown; q quits.\n",
     "  taskpool top --interval 250ms\n"},
    {"set", "POOL name=value...", 1, ANY, command_set, TAKES(CREATE) | TAKES(JSON),
     "Change a pool's settings", "All are applied or none. The value null returns a setting to the file's.\n",
     "  taskpool set images core_size=4 max_size=16 policy=block\n"
     "  taskpool set images paused=true\n"},
    {"shutdown", "POOL", 1, 1, command_shutdown,
     SHUTDOWN_OPTIONS | TAKES(WAIT) | TAKES(PATIENCE) | TAKES(JSON), "Shut a pool down",
     "It refuses new tasks and runs its queue. taskpool start reopens it.\n",
     "  taskpool shutdown images --timeout 5m --wait\n"},
    {"start", "POOL", 1, 1, command_start, TAKES(JSON), "Reopen a pool that was shut down", "",
     "  taskpool start images\n"},
    {"handlers", "", 0, 0, command_handlers, TAKES(JSON), "List what can be run", "",
     "  taskpool handlers\n"},
    {"schedules", "", 0, 0, command_schedules, TAKES(JSON), "List the schedules", "",
     "  taskpool schedules\n"},
    {"nodes", "", 0, 0, command_nodes, TAKES(JSON), "List the daemons that share the store", "",
     "  taskpool nodes\n"},
    {"health", "", 0, 0, command_health, TAKES(JSON), "Check that the daemon accepts tasks", "",
     "  until taskpool health; do sleep 1; done\n"},
    {0},
};

static void append_overview(struct buffer *out) {
    buffer_append_text(out, "Usage: taskpool COMMAND [OPTION...]\n\nRuns, watches and repairs the tasks of a "
                            "taskpoold.\n\nCommands:\n");
    for (const struct command *command = COMMANDS; command->name; command++)
        buffer_printf(out, "  %s %-*s %s\n", command->name, 27 - (int)strlen(command->name),
                      command->operands, command->summary);
    buffer_append_text(out, "\nEnvironment:\n"
                            "  TASKPOOL_URL     http://HOST:PORT, https://HOST:PORT or unix:PATH\n"
                            "                   (" DEFAULT_URL ")\n"
                            "  TASKPOOL_TOKEN   a token's secret, if the daemon has tokens\n"
                            "  TASKPOOL_CACERT  a PEM file of certificates to trust\n"
                            "  NO_COLOR         turns colour off\n"
                            "\nExamples:\n"
                            "  taskpool run echo hello=world\n"
                            "  seq 1000 | taskpool map echo\n"
                            "  taskpool tasks --state failed\n"
                            "\ntaskpool COMMAND --help gives a command's options.\n");
}

static void print_help(const struct command *command) {
    struct buffer out = {0};
    if (command) {
        buffer_printf(&out, "Usage: taskpool %s %s%s[OPTION...]\n\n%s.\n%s\nOptions:\n", command->name,
                      command->operands, *command->operands ? " " : "", command->summary, command->details);
        options_append_help(command->options | COMMON_OPTIONS, &out);
        buffer_printf(&out, "\nExamples:\n%s", command->examples);
    } else {
        append_overview(&out);
    }
    terminal_print(&out);
}

/* Takes the first operand. NULL if there is none. */
static const struct command *take_command(struct invocation *invocation) {
    if (invocation->operand_count == 0)
        return NULL;
    const char *name = *invocation->operands++;
    invocation->operand_count--;
    if (strcmp(name, "help") == 0) {
        invocation->options[OPTION_HELP] = "true";
        return take_command(invocation);
    }
    struct suggester suggester = {.typed = name};
    for (const struct command *command = COMMANDS; command->name; command++)
        if (strcmp(name, command->name) == 0)
            return command;
    for (const struct command *command = COMMANDS; command->name; command++)
        suggester_offer(&suggester, command->name);
    struct fault fault;
    suggester_refuse(&suggester, &fault, NULL, "there is no command \"%s\"", name);
    die(STATUS_USAGE, "%s", fault.message);
}

static void check_operands(const struct command *command, const struct invocation *invocation) {
    if (invocation->operand_count < command->least || invocation->operand_count > command->most)
        die(STATUS_USAGE, "%s takes %s; see taskpool %s --help", command->name,
            *command->operands ? command->operands : "only options", command->name);
    for (size_t i = 0; i < invocation->operand_count; i++)
        if (!*invocation->operands[i])
            die(STATUS_USAGE, "an argument of %s is empty; check that the variable it came from is set",
                command->name);
}

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static int dispatch(struct invocation *invocation) {
    const struct command *command = take_command(invocation);
    if (invocation->options[OPTION_VERSION]) {
        terminal_print_line("taskpool " TASKPOOLD_VERSION);
        return 0;
    }
    if (!command || invocation->options[OPTION_HELP]) {
        print_help(command);
        return invocation->options[OPTION_HELP] ? 0 : STATUS_USAGE;
    }
    options_allow(invocation, command->options | COMMON_OPTIONS, command->name);
    check_operands(command, invocation);
    client_open((struct client_settings){
        .url = invocation->options[OPTION_URL] ?: variable("TASKPOOL_URL") ?: DEFAULT_URL,
        .token = variable("TASKPOOL_TOKEN"),
        .cacert = invocation->options[OPTION_CACERT] ?: variable("TASKPOOL_CACERT"),
        .patience_ms = options_duration(invocation, OPTION_PATIENCE, DEFAULT_PATIENCE_MS),
    });
    int status = command->run(invocation);
    client_close();
    return status;
}

int main(int argc, char **argv) {
    terminal_open();
    struct invocation invocation = options_parse(argc, argv);
    int status = dispatch(&invocation);
    interrupt_pass_on();
    return interrupt_status() ?: status;
}
