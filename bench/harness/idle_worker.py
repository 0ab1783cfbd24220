"""A worker that does nothing, so that only the cost of reaching it is timed."""
import json
import os
import sys

out = os.fdopen(3, "w", buffering=1)
print(json.dumps({"ready": True}), file=out)
for line in sys.stdin:
    out.write(json.dumps({"id": json.loads(line)["id"], "result": {"ok": 1}}) + "\n")
