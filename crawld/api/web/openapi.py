"""The OpenAPI document, made from the routes' own declarations."""

import http
from collections.abc import Sequence
from typing import Any

import msgspec

from crawld import __version__
from crawld.api.token import KEYS
from crawld.api.web.replies import Download, Error
from crawld.api.web.routes import Route
from crawld.config.schema import job_schema
from crawld.model.job import Job
from crawld.outputs import table

Schema = dict[str, Any]

_REFERENCE = "#/components/schemas/{name}"


def document(routes: Sequence[Route]) -> Schema:
    schemas = _Schemas()
    paths: dict[str, Schema] = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, schemas)
    schemes = {
        role: {"type": "http", "scheme": "bearer", "description": f"The token in {key}."}
        for role, key in KEYS.items()
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "crawld", "version": __version__},
        "paths": paths,
        "components": {"schemas": schemas.named, "securitySchemes": schemes},
    }


class _Schemas:
    def __init__(self) -> None:
        job = job_schema(table.NAMES)
        del job["$schema"]
        self.named = {"Job": job}

    def of(self, kind: Any) -> Schema:
        if kind is Job:  # which is read as a job file is
            return {"$ref": _REFERENCE.format(name="Job")}
        (schema,), named = msgspec.json.schema_components([kind], ref_template=_REFERENCE)
        self.named |= named
        return schema


def _operation(route: Route, schemas: _Schemas) -> Schema:
    answers = {**dict.fromkeys(_errors_of(route), Error), **route.answers}
    operation: Schema = {
        "operationId": route.handler.__name__,
        "summary": route.handler.__doc__,
        "security": [{route.role: []}] if route.role else [],
        "parameters": _parameters(route, schemas),
        "responses": {
            str(status): _response(status, kind, schemas)
            for status, kind in sorted(answers.items())
        },
    }
    if route.body:
        media = ["application/json", *(["application/yaml"] if route.body is Job else [])]
        content = {each: {"schema": schemas.of(route.body)} for each in media}
        fields = msgspec.structs.fields(route.body)
        is_required = route.body is Job or any(field.required for field in fields)
        operation["requestBody"] = {"required": is_required, "content": content}
    return operation


def _errors_of(route: Route) -> list[int]:
    statuses = [401, 404, 503] if route.role else [403, 503]
    if route.body or "query" in route.types:
        statuses.append(400)
    return statuses


def _parameters(route: Route, schemas: _Schemas) -> list[Schema]:
    types = route.types
    query = msgspec.structs.fields(types.pop("query")) if "query" in types else ()
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": schemas.of(kind)}
        for name, kind in types.items()
    ]
    for field in query:
        schema = schemas.of(field.type)
        if field.default is not msgspec.UNSET and not field.required:
            schema["default"] = field.default
        about = {"name": field.name, "in": "query", "required": field.required}
        parameters.append(about | {"schema": schema})
    return parameters


def _response(status: int, kind: Any, schemas: _Schemas) -> Schema:
    response: Schema = {"description": http.HTTPStatus(status).phrase}
    if kind is Download:
        response["content"] = {"application/octet-stream": {}}
    elif kind is not None:
        response["content"] = {"application/json": {"schema": schemas.of(kind)}}
    return response
