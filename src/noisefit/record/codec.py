"""The release file: versioned JSON, described by a JSON Schema."""

from typing import Any

import msgspec

from noisefit.errors import NoisefitError
from noisefit.plan import limits
from noisefit.plan.analysis import Privacy
from noisefit.plan.columns import Categorical, FileOptions, Numeric
from noisefit.plan.document import KINDS
from noisefit.plan.one_shot import OneShot
from noisefit.record.contents import FORMAT, VERSION, Contents


class _Heading(msgspec.Struct):
    format: str = ""
    version: int = 0


def encode(contents: Contents) -> bytes:
    text = msgspec.json.format(msgspec.json.encode(contents), indent=1) + b"\n"
    limits.check_limit(len(text), limits.RELEASE_BYTES, "bytes in the release")
    return text


def decode(text: bytes) -> Contents:
    limits.check_limit(len(text), limits.RELEASE_BYTES, "bytes")
    text = text.removeprefix(b"\xef\xbb\xbf")
    try:
        heading = msgspec.json.decode(text, type=_Heading)
        if heading.format != FORMAT or heading.version < 1:
            raise NoisefitError("This is JSON, but not a noisefit release.")
        if heading.version > VERSION:
            raise NoisefitError(
                f"This release has format version {heading.version}, which is newer than this "
                f"noisefit reads ({VERSION}). Upgrade noisefit."
            )
        return msgspec.json.decode(text, type=Contents)
    except msgspec.ValidationError as error:
        raise NoisefitError(
            f"This is not a valid noisefit release: {str(error).rstrip('.')}."
        ) from None
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise NoisefitError(f"This is not a whole release in JSON: {error}.") from None


def schema() -> dict[str, Any]:
    """The JSON Schema of a release, its plan included."""
    records = (Contents, Privacy, FileOptions, Numeric, Categorical, *KINDS.values(), OneShot)
    (root, privacy, file, *rest), definitions = msgspec.json.schema_components(records)
    fields = definitions["Contents"]["properties"]
    fields["format"], fields["version"] = {"const": FORMAT}, {"const": VERSION}
    fields["plan"] = {
        "type": "object",
        "required": ["privacy", "columns", "analyses"],
        "additionalProperties": False,
        "properties": {
            "privacy": privacy,
            "file": file,
            "columns": {"type": "object", "additionalProperties": {"anyOf": rest[:2]}},
            "analyses": {"type": "object", "additionalProperties": {"anyOf": rest[2:]}},
        },
    }
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **root, "$defs": definitions}
