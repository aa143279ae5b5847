"""Which extra variables AWX 24 gives a job, and how it writes them down."""

from collections.abc import Mapping
from typing import Any

import yaml


class _Untrusted(yaml.SafeDumper):
    pass


_Untrusted.add_representer(str, lambda dumper, text: dumper.represent_scalar("!unsafe", text))


def launch_variables(template: Mapping[str, Any], answers: Mapping[str, Any]) -> dict[str, Any]:
    """The extra variables of a launch by API. What the survey does not ask for is dropped."""
    variables = dict(template.get("extra_vars", {}))
    for question in template["survey_spec"]["spec"] if template.get("survey_enabled") else ():
        name = question["variable"]
        assert name in answers or not question["required"], f"AWX refuses the launch: {name} is missing"
        if (value := answers.get(name, question.get("default"))) is not None:
            assert _fits(question, value), f"AWX refuses the launch: {name} cannot be {value!r}"
            variables[name] = value
    return variables


def extra_vars_file(template: Mapping[str, Any], variables: Mapping[str, Any]) -> str:
    """Text is marked as unsafe, except in a variable that still has the job template's own value."""
    own = template.get("extra_vars", {}).items()
    return "".join(
        yaml.dump(dict([pair]), Dumper=yaml.SafeDumper if pair in own else _Untrusted) for pair in variables.items()
    )


def _fits(question: Mapping[str, Any], value: object) -> bool:
    if question["type"] == "multiplechoice":
        return value in question["choices"]
    return isinstance(value, {"text": str, "integer": int}[question["type"]]) and not isinstance(value, bool)
