#!/usr/bin/python3
"""What idle_worker.py does, as a process for each task."""
import json

print(json.dumps({"ok": 1}))
