#!/usr/bin/env python3
"""Counts the words in input.text. Use it as: worker: [python3, worker.py]."""

import json
import os
import sys

answers = os.fdopen(3, "w", buffering=1)
# Load a model or open a database here, once.
print(json.dumps({"ready": True}), file=answers)
for line in sys.stdin:
    task = json.loads(line)
    try:
        answer = {"id": task["id"], "result": {"words": len(task["input"]["text"].split())}}
    except (AttributeError, KeyError, TypeError):
        answer = {"id": task["id"], "error": "input.text must be a string", "retry": False}
    print(json.dumps(answer), file=answers)
