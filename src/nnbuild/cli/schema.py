import json


def schema() -> None:
    """Print a JSON Schema for specs, for editors and CI."""
    from nnbuild.spec.schema import spec_schema

    print(json.dumps(spec_schema(), indent=2))
