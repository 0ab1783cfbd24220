# shellcheck shell=bash
# Completion for taskpool. Commands and options come from its help, and names and ids from the daemon.

# The first column of a listing. A daemon that is away must not hang the shell.
_taskpool_names() {
    timeout 2 "$program" "$@" "${connection[@]}" 2>/dev/null | awk 'NR > 1 { print $1 }'
}

_taskpool_operands() {
    case $command:${#operands[@]} in
    :* | help:0) "$program" --help | awk '/^Commands:/ { on = 1; next } !NF { on = 0 } on { print $1 }' ;;
    run:0 | submit:0 | map:0) _taskpool_names handlers ;;
    pools:0 | set:0 | shutdown:0 | start:0) _taskpool_names pools ;;
    show:0 | logs:0 | wait:* | cancel:*) _taskpool_names tasks ;;
    retry:*) _taskpool_names tasks --state failed ;;
    set:*)
        printf '%s=\n' type core_size max_size keep_alive core_timeout prestart queue_capacity policy growth \
            caller_limit paused rate_limit burst key_concurrency key_capacity on_key_failure max_deferred \
            thread_prefix nice daemon on_terminate
        ;;
    esac
}

_taskpool_values() {
    case $1 in
    --pool | -p) _taskpool_names pools ;;
    --handler | --on-finish) _taskpool_names handlers ;;
    --after) _taskpool_names tasks ;;
    --state | -s) printf '%s\n' scheduled waiting queued running succeeded failed cancelled discarded ;;
    type) printf '%s\n' thread_pool fixed single cached event_loop thread_per_task ;;
    policy) printf '%s\n' abort caller_runs discard discard_oldest block ;;
    growth) printf '%s\n' queue_first eager ;;
    on_key_failure) printf '%s\n' continue hold ;;
    paused | prestart | core_timeout | daemon) printf '%s\n' true false ;;
    esac
}

_taskpool() {
    local program=${1/#\~/$HOME} current=$2 command='' operands=() connection=() words word option='' candidates
    # COMP_WORDS is also split at = and :, which would break pairs and URLs apart.
    read -ra words <<<"${COMP_LINE:0:COMP_POINT}."
    local typed=${words[-1]%.}
    for word in "${words[@]:1:${#words[@]}-2}"; do
        if [[ $option ]]; then
            [[ $option == --url || $option == --cacert ]] && connection+=("$option" "$word")
            option=''
        elif [[ $word == --url=* || $word == --cacert=* ]]; then
            connection+=("$word")
        elif [[ $word == -* ]]; then
            # In the help, a placeholder in capitals follows an option that takes a value.
            [[ $word =~ ^--?[a-z-]+$ ]] && "$program" "${command:-health}" --help 2>/dev/null |
                grep -qE -- " $word(, --[a-z-]+)? [A-Z]" && option=$word
        elif [[ $command ]]; then
            operands+=("$word")
        else
            command=$word
        fi
    done

    if [[ $option ]]; then
        candidates=$(_taskpool_values "$option")
    elif [[ $typed == *=* ]]; then
        candidates=$(_taskpool_values "${typed%%=*}")
    elif [[ $typed == -* ]]; then
        candidates=$("$program" "${command:-health}" --help 2>/dev/null | sed -nE 's/^  (-.,|   ) (--[a-z-]+).*/\2/p')
    elif [[ $typed == @* ]]; then
        candidates=$(compgen -f -P "${current%"${typed#@}"}" -- "${typed#@}")
    else
        candidates=$(_taskpool_operands)
    fi

    # Not compgen -W, which would expand whatever the daemon sent.
    COMPREPLY=()
    while IFS= read -r word; do
        [[ $word && $word == "$current"* ]] && COMPREPLY+=("$word")
    done <<<"$candidates"
    [[ ${COMPREPLY[0]:-} != *= ]] || compopt -o nospace 2>/dev/null
    return 0
}

complete -o default -F _taskpool taskpool
