"""Holds openapi.yaml to the daemon.

check.py routes api/routes.c    its operations are exactly those of the route table
check.py codes problem.h        its error codes are exactly the daemon's
check.py replies FILE           it describes every reply that the API tests recorded
"""

import json
import re
import sys
from pathlib import Path
from typing import Any, Iterator

import yaml
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

Json = Any
Operation = tuple[str, str]

DOCUMENT = yaml.safe_load((Path(__file__).parents[2] / "openapi.yaml").read_text())
OPERATIONS: dict[Operation, Json] = {
    (method.upper(), path): operation
    for path, item in DOCUMENT["paths"].items()
    for method, operation in item.items()
    if method != "parameters"
}
NO_SUCH_ROUTE = {"4XX": {"$ref": "#/components/responses/Problem"}}


def compare(described: set[Any], pattern: str, source: Path) -> Iterator[str]:
    real = set(re.findall(pattern, source.read_text()))
    yield from (f"{item} is in {source} but not in openapi.yaml" for item in real - described)
    yield from (f"{item} is in openapi.yaml but not in {source}" for item in described - real)


def check_routes(table: Path) -> Iterator[str]:
    return compare(set(OPERATIONS), r'\{"([A-Z]+)",\s*"(/[^"]*)"', table)


def check_codes(table: Path) -> Iterator[str]:
    codes = DOCUMENT["components"]["schemas"]["Problem"]["properties"]["code"]["enum"]
    return compare(set(codes), r'PROBLEM\(\w+,\s*"(\w+)"', table)


def resolve(node: Json) -> Json:
    """Follows a $ref."""
    if "$ref" not in node:
        return node
    _, _, section, name = node["$ref"].split("/")
    return DOCUMENT["components"][section][name]


def flatten(schema: Json) -> Json:
    """Merges a schema with those that it extends."""
    bases = schema.get("allOf", []) + ([resolve(schema)] if "$ref" in schema else [])
    merged: dict[str, Json] = {}
    for part in [*map(flatten, bases), {key: schema[key] for key in schema.keys() - {"$ref", "allOf"}}]:
        both = {
            key: merged[key] + part[key] if key == "required" else merged[key] | part[key]
            for key in {"required", "properties"} & merged.keys() & part.keys()
        }
        merged |= part | both
    return merged


def closed(schema: Json) -> Json:
    """The same schema, but refusing members that it does not describe, so that none goes undocumented."""
    schema = flatten(schema)
    if "properties" in schema:
        schema["properties"] = {name: closed(member) for name, member in schema["properties"].items()}
        schema.setdefault("additionalProperties", False)
    if "items" in schema:
        schema["items"] = closed(schema["items"])
    for choice in {"oneOf", "anyOf"} & schema.keys():
        schema[choice] = [closed(option) for option in schema[choice]]
    return schema


def find_operation(method: str, target: str) -> Operation | None:
    path = target.partition("?")[0]
    found = [key for key in OPERATIONS if key[0] == method and re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", key[1]), path)]
    return min(found, key=lambda key: key[1].count("{")) if found else None


def check_reply(responses: Json, reply: Json) -> str | None:
    response = responses.get(str(reply["status"])) or responses.get(f"{reply['status'] // 100}XX")
    if response is None:
        return "this status is not described"
    content = resolve(response).get("content")
    if content is None:
        return "it should have no body" if reply["body"] else None
    media_type = reply["type"].partition(";")[0]
    if media_type not in content:
        return None if "*/*" in content else f"the media type {media_type!r} is not described"
    if not media_type.endswith("json"):
        return None
    validator = Draft202012Validator(closed(content[media_type]["schema"]))
    error = best_match(validator.iter_errors(json.loads(reply["body"])))
    return f"at /{'/'.join(map(str, error.absolute_path))}: {error.message[:300]}" if error else None


def check_replies(recording: Path) -> Iterator[str]:
    shapes = set()
    succeeded = set()
    for line in recording.open():
        # Most replies differ only in their ids and numbers.
        shape = re.sub(r"t_[0-9a-f]+|(?<!\"status\":)(?<!\d)\d+", "", line)
        if shape in shapes:
            continue
        shapes.add(shape)
        reply = json.loads(line)
        if reply["method"] == "HEAD":
            continue
        operation = find_operation(reply["method"], reply["target"])
        responses = OPERATIONS[operation]["responses"] if operation else NO_SUCH_ROUTE
        if reply["status"] < 300:
            succeeded.add(operation)
        if complaint := check_reply(responses, reply):
            yield f"{' '.join(operation or (reply['method'], reply['target'][:80]))} {reply['status']}: {complaint}"
    for method, path in sorted(OPERATIONS.keys() - succeeded):
        yield f"{method} {path}: no test got a 2xx from it"


if __name__ == "__main__":
    check = {"routes": check_routes, "codes": check_codes, "replies": check_replies}[sys.argv[1]]
    sys.exit("\n".join(sorted(set(check(Path(sys.argv[2]))))) or None)
