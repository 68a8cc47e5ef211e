"""The JSON Schema that describes a sweep file to editors."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from mtjudge.config.schema import IGNORED, CallerSpec, SweepSpec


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
        placeholder = [{"type": "string", "pattern": r"\{.+\}"}] * issubclass(
            schema["cls"], CallerSpec
        )
        for name, key in section["properties"].items():
            if key.get("default") is None or isinstance(key["default"], dict):
                key.pop("default", None)
            if name not in section.get("required", ()):
                # A key whose lines are all commented out holds null.
                about = {word: key.pop(word) for word in ("description", "default") if word in key}
                is_text = {"type": "string"} in key.get("anyOf", ())
                others = [] if is_text or key.get("type") == "object" else placeholder
                nullable = self.get_flattened_anyof([key, *others, {"type": "null"}])
                section["properties"][name] = nullable | about
        return section | {"patternProperties": {f"^{IGNORED}": {}}, "additionalProperties": False}

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value  # The keys stay in the order in which they are defined.
