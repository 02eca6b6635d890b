"""The job file's JSON Schema, made from the same annotations that the files are read by."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec

from crawld.config.binder import item_type, options_of
from crawld.model.job import Job
from crawld.model.keys import Section, fields_of, keys_of

Schema = dict[str, Any]


def job_schema(outputs: Sequence[str]) -> Schema:
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "A crawld job"}
    return head | _section(Job, outputs) | {"required": ["seeds"]}


def _section(section: type[Section], outputs: Sequence[str]) -> Schema:
    properties = {}
    for field in msgspec.structs.fields(section):
        if field.name not in keys_of(section):
            continue
        schema: Schema = {"description": keys_of(section)[field.name].description}
        schema |= _schema(fields_of(section)[field.name], outputs)
        if field.default not in (msgspec.NODEFAULT, "") and not isinstance(field.default, Section):
            schema["default"] = field.default
        properties[field.name] = schema
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _schema(hint: Any, outputs: Sequence[str]) -> Schema:
    origin = get_origin(hint)
    args = get_args(hint)
    options = options_of(hint)
    if len(options) > 1:
        return {"anyOf": [_schema(option, outputs) for option in options]}
    if origin is Annotated:
        return {"type": list(args[1].json_types)}
    if origin is Literal:
        return {"enum": list(args)}
    if origin is tuple:  # a single item may stand without its list
        item = _schema(item_type(hint, outputs), outputs)
        return {"anyOf": [{"type": "array", "items": item}, item]}
    if origin is dict:
        return {"type": "object", "additionalProperties": _schema(args[1], outputs)}
    if issubclass(hint, Section):
        return _section(hint, outputs)
    return {"type": "boolean" if hint is bool else "null"}
