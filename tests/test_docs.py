"""Runs the code samples of the manual, the docstrings and examples/, and checks the links."""

import doctest
import pkgutil
import re
import runpy
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import regfast

ROOT = Path(__file__).parent.parent
SAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text("utf-8")
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
}
GUIDE_TESTS = (ROOT / "tests" / "test_guide.py").read_text("utf-8")


@pytest.fixture
def headless(tmp_path, monkeypatch):
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", lambda: None)
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("page", [page for page in PAGES if SAMPLE.search(PAGES[page])])
def test_samples_run_top_to_bottom(page, headless):
    names = {"__name__": "__main__"}
    for sample in SAMPLE.findall(PAGES[page]):
        exec(compile(sample, page, "exec"), names)
    assert any("regfast" in getattr(value, "__module__", name) for name, value in names.items())


@pytest.mark.parametrize(
    "script",
    [s.name for s in sorted(ROOT.glob("examples/*.py")) if f'run("{s.stem}")' not in GUIDE_TESTS],
)
def test_examples_outside_the_guide_show_something(script, headless, capsys):
    runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
    assert capsys.readouterr().out or plt.get_fignums()


def test_docstring_examples_print_what_they_say(headless):
    modules = pkgutil.walk_packages(regfast.__path__, "regfast.")
    results = [doctest.testmod(import_module(module.name)) for module in modules]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


def test_the_reference_covers_every_public_name():
    reference = "".join(text for page, text in PAGES.items() if page.startswith("docs/reference/"))
    entries = re.findall(r"^(?:::: regfast\.|## )(\w+)$", reference, re.MULTILINE)
    assert sorted(entries) == sorted(regfast.__all__)


def test_the_readme_lists_every_page():
    assert [page for page in PAGES if f"]({page})" not in PAGES["README.md"]] == ["README.md"]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", PAGES[page])
    assert [target for target in targets if not ((ROOT / page).parent / target).exists()] == []
