import re
from pathlib import Path

import pytest
import yaml

from textward.defenses.registry import DEFENSES
from textward.models.kinds import SCHEMAS
from textward.spec import schema

DOCS = Path(__file__).parent.parent / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("code", blocks("python.md", "python"), ids=lambda code: code.split()[-1])
def test_the_python_examples_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code, {})


def test_the_spec_page_names_every_key():
    (example,) = blocks("spec.md", "yaml")
    schema.validate(schema.Spec, yaml.safe_load(example))
    sections = [
        *(it for it in schema.Settings.__subclasses__() if it.__module__ == schema.__name__),
        schema.DataSpec,
        *SCHEMAS.values(),
        *(it.schema for it in DEFENSES.values()),
    ]
    keys = {key for section in sections for key in section.model_fields}
    page = (DOCS / "spec.md").read_text()
    assert {key for key in keys if f"`{key}`" not in page and f"## {key}" not in page} == set()
