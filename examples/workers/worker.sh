#!/bin/sh
# Counts the words in input.text. Needs jq. Use it as: worker: [sh, worker.sh]
echo '{"ready": true}' >&3
while IFS= read -r task; do
    if text=$(printf '%s' "$task" | jq -er '(.input.text? | strings) // null'); then
        words=$(printf '%s' "$text" | awk '{words += NF} END {print words + 0}')
        printf '%s' "$task" | jq -c --argjson words "$words" '{id, result: {words: $words}}' >&3
    else
        printf '%s' "$task" | jq -c '{id, error: "input.text must be a string", retry: false}' >&3
    fi
done
