import json


def command() -> None:
    """Print the JSON Schema of a release file."""
    from noisefit.record.codec import schema

    print(json.dumps(schema(), indent=2))
