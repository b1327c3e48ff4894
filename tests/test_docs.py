"""The manual's examples run, and what it says of codes, vendors and pages is complete."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from blasprobe import catalog
from blasprobe.catalog.vendor import load_vendor
from fixtures import imitations
from fixtures.real import debian, prefix, tool
from fixtures.shell import run

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


@pytest.fixture
def checkout(tmp_path):
    debian("openblas-pthread/libopenblas.a")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    return tmp_path


@pytest.mark.x86_64
def test_recipes(checkout):
    tool("pkg-config"), tool("qemu-aarch64")
    env = {"ARM_PREFIX": prefix("debian-arm64-netlib")}
    armpl = {"ARMPL_DIR": imitations.armpl(checkout)}
    output = ""
    for block in blocks("docs/recipes.md", "sh"):
        extra = armpl if "ARMPL_DIR" in block else {}
        script = block.replace(" && ", "\n")  # -e does not stop at the left of an &&
        output += run("sh", "-ec", script, cwd=checkout, env=env | extra).stdout
    assert output.count("x = (1, 2), on ") == 5
    assert "BLAS=APL" in output


@pytest.mark.x86_64
def test_the_output_shown_for_inspect_is_real(checkout):
    (command,), (shown,) = blocks("docs/commands.md", "sh"), blocks("docs/commands.md", "text")
    assert shown in run("sh", "-ec", command).stdout


def test_the_python_example(checkout):
    (example,) = blocks("docs/python.md", "python")
    assert "-Wl,-rpath," in run(sys.executable, "-c", example, cwd=checkout).stdout


def test_the_example_vendor_loads(tmp_path):
    (tmp_path / "acme.toml").write_text(blocks("docs/architecture.md", "toml")[0])
    loaded = load_vendor(tmp_path / "acme.toml")
    assert loaded.queries[0].rules[0].facts == {"version": r"\1"}


def test_every_finding_code_is_documented():
    source = "".join(path.read_text() for path in ROOT.glob("blasprobe/**/*.py"))
    raisers = "Finding|Unsuitable|WrongUsage|BadInput|ToolFailed|_Disproved"
    codes = set(re.findall(rf'(?:{raisers})\(\s*"([a-z-]+)"', source))
    manual = "".join(page.read_text() for page in PAGES)
    assert len(codes) > 50
    assert {code for code in codes if f"`{code}`" not in manual} == set()


def test_every_vendor_is_in_the_table():
    rows = re.findall(r"^\| `(\w+)` \| (?:Run|Only)", (ROOT / "docs/backends.md").read_text(), re.M)
    assert sorted(rows) == sorted(catalog.vendors())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
