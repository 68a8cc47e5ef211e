"""The JSON Schema of the sweep file, for editors and for the manual's reference of keys."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from mtjudge.config.schema import SweepSpec


def sweep_schema() -> dict[str, Any]:
    """Return the schema of the file as people write it, shorthands included."""
    schema = SweepSpec.model_json_schema(schema_generator=_AsWritten)
    return {"$schema": _AsWritten.schema_dialect, **schema, "title": "mtjudge sweep"}


class _AsWritten(GenerateJsonSchema):
    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        # An editor takes `revision: 1.10` and `ids: [81]` for numbers, and we take them for text.
        return {"anyOf": [{"type": "string"}, {"type": "number"}]}

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        section = super().model_schema(schema)
        for name, key in section["properties"].items():
            if key.get("default") is None or isinstance(key["default"], dict):
                key.pop("default", None)
            if name not in section.get("required", ()):
                # A key whose lines are all commented out holds null.
                about = {word: key.pop(word) for word in ("description", "default") if word in key}
                nullable = self.get_flattened_anyof([key, {"type": "null"}])
                section["properties"][name] = nullable | about
        return section | {"additionalProperties": False}

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value  # The keys stay in the order in which they are defined.
