"""OpenAPI descriptions: of the management API, and of an environment's endpoints."""

import re
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import msgspec

from falaj.contract.results import StepEvent
from falaj.contract.routes import API, ROUTES, UPLOADS, Route
from falaj.contract.wire import Fault, RunForm, Visitor
from falaj.definition.graph import Graph, Trigger
from falaj.definition.schema_checks import has_default
from falaj.server.answers import PROBLEM_JSON
from falaj.server.shapes import shape_of
from falaj.server.transfers import BYTES, MEDIA_TYPES
from falaj.values.json_form import to_json

Json = dict[str, Any]

_REFERENCE = "#/components/schemas/{name}"
_TEXT: Json = {"type": "string"}
_BINARY: Json = {"type": "string", "format": "binary"}
_REFUSED = {
    "description": "Why it was not done. 429 and 503 come with Retry-After.",
    "content": {PROBLEM_JSON: {"schema": {"$ref": _REFERENCE.format(name="Fault")}}},
}
_RUN = {"$ref": _REFERENCE.format(name="RunForm")}
_EVENT = {
    "type": "object",
    "description": "The `data` of `step` is a StepEvent. That of `end` has the run's `status`.",
    "properties": {"id": _TEXT, "event": {"enum": ["step", "end"]}, "data": _TEXT},
}
_STREAMED: dict[str, Json] = {
    "follow": {"text/event-stream": {"schema": _EVENT}},
    "output": {kind: {} for kind in MEDIA_TYPES.values()},
    "blob": {BYTES: {"schema": _BINARY}},
    "get_file": {BYTES: {"schema": _BINARY}},
    "export": {BYTES: {"schema": _BINARY}},
}


def _json(schema: Any) -> Json:
    return {"application/json": {"schema": schema}}


def _parameter(name: str, place: str, schema: Json = _TEXT, description: str = "") -> Json:
    known = {"name": name, "in": place, "required": place == "path", "schema": schema}
    return known | ({"description": description} if description else {})


_PREFER = _parameter(
    "Prefer",
    "header",
    description="`wait=N` waits up to N seconds for the run. Without it, `return=minimal` gives "
    "only the run's `id`, `status` and `notices`.",
)
_VISITOR = _json({"$ref": _REFERENCE.format(name="Visitor")})
_ME = {
    "operationId": "me",
    "description": "Who this key or session is, and their roles.",
    "responses": {"200": {"description": "Done.", "content": _VISITOR}, "4XX": _REFUSED},
}
_ENVIRONMENT = _parameter("env", "query", description="By default `development`, or the run's own.")


def _document(title: str, paths: Json, schemas: Json) -> Json:
    keys = {"key": {"type": "http", "scheme": "bearer"}}
    return {
        "openapi": "3.1.0",
        "info": {"title": title, "version": version("falaj")},
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": keys},
        "security": [{"key": []}],
    }


def management_description() -> Json:
    shapes = [shape_of(route) for route in ROUTES.values()]
    results = [
        Any if name in _STREAMED else s.result for name, s in zip(ROUTES, shapes, strict=True)
    ]
    types = [*(shape.given for shape in shapes), *results, Fault, StepEvent, Visitor]
    found, schemas = msgspec.json.schema_components(types, ref_template=_REFERENCE)
    paths: Json = {f"{API}/me": {"get": _ME}}
    for at, route in enumerate(ROUTES.values()):
        given = schemas.pop(shapes[at].given.__name__)
        operation = _operation(route, given, found[len(shapes) + at])
        paths.setdefault(route.path, {})[route.method.lower()] = operation
    return _document("Falaj", paths, schemas)


def _operation(route: Route, given: Json, result: Json) -> Json:
    shape = shape_of(route)
    parameters = [_parameter(name, "path") for name in re.findall(r"\{(\w+)\}", route.path)]
    parameters += [_ENVIRONMENT] * (route.reach == "environment")
    content = _STREAMED.get(route.operation) or _json(result)
    responses: Json = {"200": {"description": "Done.", "content": content}}
    if shape.result is type(None) and route.operation not in _STREAMED:
        responses = {"204": {"description": "Done."}}
    elif shape.result is RunForm:
        parameters.append(_PREFER)
        responses["202"] = {"description": "The wait ended before the run did.", "content": content}
    operation: Json = {
        "operationId": route.operation,
        "tags": [route.tail.partition("/")[0]],
        "description": f"{shape.description}\n\nRole: {route.role}.".strip(),
        "parameters": parameters,
        "responses": responses | {"4XX": _REFUSED, "503": _REFUSED},
    }
    if route.operation in UPLOADS:
        operation["requestBody"] = {"required": True, "content": {BYTES: {"schema": _BINARY}}}
    elif not route.has_body:
        parameters += [_parameter(n, "query", _not_null(s)) for n, s in given["properties"].items()]
    elif given["properties"]:
        operation["requestBody"] = {"required": bool(given["required"]), "content": _json(given)}
    return operation


def _not_null(schema: Json) -> Json:
    """A query has no way to say null but to leave the parameter out."""
    options = [one for one in schema.get("anyOf", [schema]) if one.get("type") != "null"]
    return dict(options[0])


def description_of(graph: Graph, trigger: Trigger) -> str:
    return trigger.keys.description or graph.description or graph.name


def inputs_schema(graph: Graph, trigger: Trigger) -> Json:
    """Of an endpoint's body."""
    if trigger.inputs is not None or graph.inputs is None:
        return {"type": "object"}
    return {
        "type": "object",
        "properties": to_json(graph.inputs),
        "required": [name for name, schema in graph.inputs.items() if not has_default(schema)],
        "additionalProperties": False,
    }


def endpoints_description(title: str, endpoints: Mapping[str, tuple[Graph, Trigger]]) -> Json:
    """`endpoints` are by their paths."""
    _, schemas = msgspec.json.schema_components([RunForm, Fault], ref_template=_REFERENCE)
    responses = {
        "200": {"description": "The run has ended. Its `status` says how.", "content": _json(_RUN)},
        "202": {"description": "The run takes long, or waits.", "content": _json(_RUN)},
        "4XX": _REFUSED,
        "503": _REFUSED,
    }
    paths = {
        path: {
            "post": {
                "operationId": trigger.keys.endpoint,
                "description": description_of(graph, trigger),
                "parameters": [_parameter("Idempotency-Key", "header"), _PREFER],
                "requestBody": {"content": _json(inputs_schema(graph, trigger))},
                "responses": responses,
            }
        }
        for path, (graph, trigger) in endpoints.items()
    }
    return _document(title, paths, schemas)


if __name__ == "__main__":
    print(msgspec.json.encode(management_description()).decode())
