"""Lists what programs can rely on, a line each: routes, fields, flags and suite keys."""

import argparse
import importlib

from dashboard.api.app import api
from runners.cli.main import COMMANDS
from runners.suite.schema import Suite

# A line that ends so is a demand on the caller. A new one breaks programs, as a removal does.
REQUIRED = " is required"


def interface():
    document = api.get_openapi_schema(path_prefix="/api/v1/")
    lines = {*_routes(document), *_suite_keys()}
    for name, (module, _) in COMMANDS.items():
        parser = argparse.ArgumentParser()
        importlib.import_module(module).configure(parser)
        lines |= set(_flags(f"pacewatch {name}", parser))
    return lines


def breaks(released, current):
    demands = {line for line in current - released if line.endswith(REQUIRED)}
    removed = {line for line in released - current if not line.endswith(REQUIRED)}
    return sorted(removed | {line for line in demands if line.partition(":")[0] in released})


def _routes(document):
    schemas = document["components"]["schemas"]
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {path.removeprefix('/api/v1')}"
            yield route
            for each in operation["parameters"]:
                if each["in"] == "query":
                    yield from _fields(f"{route}: ?{each['name']}", each["schema"], schemas)
                    yield from [f"{route}: ?{each['name']}{REQUIRED}"] * each["required"]
            for body in operation.get("requestBody", {}).get("content", {}).values():
                yield from _fields(f"{route}: body", body["schema"], schemas, demands=True)
            for body in operation["responses"].get(200, {}).get("content", {}).values():
                yield from _fields(f"{route}: answer", body["schema"], schemas)


def _suite_keys():
    schema = Suite.model_json_schema()
    yield "suite"
    yield from _fields("suite: file", schema, schema["$defs"], demands=True)


def _fields(place, schema, schemas, demands=False):
    if "$ref" in schema:
        schema = schemas[schema["$ref"].rpartition("/")[2]]
    if "type" in schema and "properties" not in schema and "items" not in schema:
        yield from (f"{place} {value}" for value in schema.get("enum", [schema["type"]]))
    for choice in schema.get("anyOf", []) + schema.get("oneOf", []):
        yield from _fields(place, choice, schemas, demands)
    for key, suffix in [("items", "[]"), ("additionalProperties", ".*")]:
        if isinstance(schema.get(key), dict):
            yield from _fields(place + suffix, schema[key], schemas, demands)
    for name, each in schema.get("properties", {}).items():
        yield from _fields(f"{place}.{name}", each, schemas, demands)
        yield from [f"{place}.{name}{REQUIRED}"] * (demands and name in schema.get("required", []))


def _flags(command, parser):
    yield command
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, each in action.choices.items():
                yield from _flags(f"{command} {name}", each)
            continue
        for flag in action.option_strings or [action.metavar or action.dest]:
            yield f"{command}: {flag}"
            yield from (f"{command}: {flag} {choice}" for choice in action.choices or [])
            yield from [f"{command}: {flag}{REQUIRED}"] * action.required
