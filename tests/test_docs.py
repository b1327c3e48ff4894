"""The manual's examples run, and what it says of options, vendors and pages is complete."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from blasprobe import catalog
from blasprobe.catalog.vendor import load_vendor
from fixtures import imitations
from tests.support.projects import CONSUMER
from tests.support.real import debian, prefix, tool
from tests.support.runtimes import shared_cache
from tests.support.shell import run
from tools import commands_page

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def recipe(title, language="sh"):
    """The blocks under one heading of the recipes."""
    sections = (ROOT / "docs/guide/recipes.md").read_text().split("\n## ")
    (section,) = (text for text in sections if text.startswith(f"{title}\n"))
    return re.findall(rf"^```{language}\n(.*?)^```", section, re.M | re.S)


@pytest.fixture
def checkout(tmp_path):
    debian("openblas-pthread/libopenblas.a")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    return tmp_path


def run_block(block, folder, env=None):
    script = block.replace(" && ", "\n")  # -e does not stop at the left of an &&
    return run("sh", "-ec", script, cwd=folder, env=env).stdout


def assert_session_is_real(page, folder, env=None):
    """Run a page's console blocks in one shell, and look for each line that they show."""
    lines = "".join(blocks(page, "console")).splitlines()
    commands = [line[2:] for line in lines if line.startswith("$ ")]
    output = run_block("\n".join(["exec 2>&1", *commands]), folder, env)

    def words(text):  # versions and column widths follow the packages installed
        return " ".join(re.sub(r"\d+(\.\d+)+", "", text).split())

    shown = (line.strip(".") for line in lines if not line.startswith("$ "))
    assert [line for line in shown if words(line) not in words(output)] == [], output


@pytest.mark.x86_64
def test_the_readmes_session_gives_the_output_shown(checkout):
    (checkout / "armadillo").symlink_to(prefix("source-armadillo"))
    env = {"MKLROOT": prefix("mkl"), "CMAKE_POLICY_VERSION_MINIMUM": "3.5", "CXXFLAGS": "-O0"}
    assert_session_is_real("README.md", checkout, env)


@pytest.mark.x86_64
def test_the_tutorial_gives_the_output_shown(checkout):
    debian("blis-pthread"), debian("lapack")
    assert_session_is_real("docs/guide/tutorial.md", checkout)


def test_the_session_on_explaining_gives_the_output_shown(checkout):
    assert_session_is_real("docs/guide/explaining.md", checkout)


def test_the_commands_for_linking_directly(checkout):
    tool("pkg-config")
    output = "".join(run_block(block, checkout) for block in blocks("docs/guide/linking.md", "sh"))
    assert output.count("x = (1, 2), on ") == 5
    assert "The requirements are met." in output


@pytest.fixture
def project(checkout):
    """One with the manual's own file."""
    (checkout / "pyproject.toml").write_text(*blocks("docs/guide/choosing.md", "toml"))
    shutil.copy(CONSUMER / "sums.c", checkout)
    return checkout


def test_the_recipes_for_make_and_setuptools(project):
    shutil.copy(project / "examples/solve/solve.c", project)
    (project / "Makefile").write_text(*recipe("Make, setuptools and Cargo", "make"))
    assert "x = (1, 2), on openblas" in run_block(f"{tool('make')} solve && ./solve", project)
    (project / "setup.py").write_text(*recipe("Make, setuptools and Cargo", "python"))
    run(sys.executable, "setup.py", "build_ext", "-i", cwd=project)
    load = "import ctypes, sys; exit(ctypes.CDLL(sys.argv[1]).wrong_sums())"
    run(sys.executable, "-c", load, *project.glob("sums.*.so"))


def test_the_recipe_for_makevars(checkout):
    shutil.copy(CONSUMER / "sums.c", checkout)
    (makevars,) = recipe("R packages", "make")
    (checkout / "blasprobe.toml").write_text('vendor = "openblas"\nthreading = "pthreads"')
    (checkout / "Makevars").write_text(makevars)
    run(tool("R"), "CMD", "SHLIB", "--preclean", "sums.c", cwd=checkout)
    call = 'dyn.load("sums.so"); invisible(.C("wrong_sums"))'  # it prints each wrong sum
    assert run("Rscript", "-e", call, cwd=checkout).stdout == ""


def test_the_recipe_for_wheels(checkout):
    tool("auditwheel"), tool("patchelf")
    shutil.copy(
        CONSUMER / "sums.c", shutil.copytree(CONSUMER.parent / "habits", checkout / "project")
    )
    offline = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}  # to pip, 0 means no isolation
    assert "The requirements are met." in run_block(*recipe("Wheels"), checkout, offline)


@pytest.mark.x86_64
def test_the_recipe_for_conda(checkout):
    cc = prefix("conda-gcc") / "bin/x86_64-conda-linux-gnu-cc"
    output = run_block(*recipe("conda"), checkout, {"CONDA_PREFIX": prefix("conda-mkl"), "CC": cc})
    assert re.search(r"ok +loads +mkl", output)


def test_the_recipe_for_r_packages(checkout):
    tool("R")
    package = checkout / "mypackage"
    (package / "src").mkdir(parents=True)
    (package / "DESCRIPTION").write_text("Package: mypackage\nVersion: 1.0\n")
    (package / "NAMESPACE").write_text("useDynLib(mypackage)\n")
    (package / "src/Makevars").write_text("PKG_LIBS = $(LAPACK_LIBS) $(BLAS_LIBS)\n")
    shutil.copy(CONSUMER / "sums.c", package / "src")
    output = run_block(*recipe("R packages"), checkout)
    assert re.search(r"ok +loads +openblas\S*, through", output)


@pytest.mark.x86_64
def test_the_recipe_for_pytorch(checkout):
    env = {"ARMPL_DIR": imitations.armpl(checkout)}
    assert "BLAS=APL" in run_block(*recipe("PyTorch with ArmPL"), checkout, env)


@pytest.mark.x86_64
def test_the_recipes_for_cross_builds(checkout):
    tool("qemu-aarch64")
    build, swap = recipe("Cross builds")
    netlib = prefix("debian-arm64-netlib")
    assert "x = (1, 2), on " in run_block(build, checkout, {"ARM_PREFIX": netlib})

    (checkout / "nvpl").symlink_to(prefix("aarch64-nvpl"))
    folder = netlib / "usr/lib/aarch64-linux-gnu/blas"
    sources = (CONSUMER / "main.c", CONSUMER / "sums.c", "-o", checkout / "solver")
    run(tool(imitations.CROSS_CC), *sources, folder / "libblas.so", f"-Wl,-rpath,{folder}")
    output = run_block(swap, checkout)
    assert "libnvpl_blas" in output.partition("mapped")[2]
    assert "all right" in output


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("guide/ci", "openblas"),
        ("guide/environment", "x = (1, 2), on openblas"),
        ("guide/testing", "right with concurrent callers"),
        ("guide/timing", "cheev, n = 64"),
        ("guide/derivatives", "fidelity 0.6"),
        ("reference/ad-c", "Built target"),
    ],
)
def test_a_pages_commands(checkout, tmp_path_factory, page, expected):
    commands = "".join(blocks(f"docs/{page}.md", "sh"))
    assert expected in run_block(commands, checkout, shared_cache(tmp_path_factory))


@pytest.mark.x86_64
def test_the_commands_for_swapping(checkout):
    (checkout / "simulate.py").write_text("import numpy; print(numpy.linalg.det(numpy.eye(3)))")
    on_mkl, _ = blocks("docs/guide/swap.md", "sh")
    assert run_block(on_mkl, checkout, {"MKLROOT": prefix("mkl")}).count("1.0\n") == 2


def test_the_command_for_adapting_widths(checkout):
    _, across_widths = blocks("docs/guide/swap.md", "sh")
    assert "1.0" in run_block(across_widths, checkout)


@pytest.mark.x86_64
def test_the_output_shown_for_inspect_is_real(checkout):
    page = "docs/guide/programs.md"
    assert blocks(page, "text")[-1] in run_block(*blocks(page, "sh"), checkout)


def test_the_python_example(checkout):
    (example,) = blocks("docs/reference/python.md", "python")
    assert "-Wl,-rpath," in run(sys.executable, "-c", example, cwd=checkout).stdout


def test_the_example_vendor_loads(tmp_path):
    (tmp_path / "acme.toml").write_text(blocks("docs/reference/architecture.md", "toml")[0])
    loaded = load_vendor(tmp_path / "acme.toml")
    assert loaded.queries[0].rules[0].facts == {"version": r"\1"}


def test_every_vendor_is_in_the_table_in_order_of_preference():
    table = (ROOT / "docs/reference/vendors.md").read_text().partition("\n## ")[0]
    rows = re.findall(r"^\| `(\w+)` \|", table, re.M)
    assert rows == sorted(catalog.vendors(), key=lambda name: catalog.vendor(name).rank)


def test_the_page_of_commands_is_current():
    assert commands_page.PAGE.read_text() == commands_page.page(), (
        "run: python -m tools.commands_page"
    )


def test_the_index_lists_every_page():
    index = ROOT / "docs/guide/index.md"
    targets = re.findall(r"\]\(([^)#]+)", index.read_text())
    listed = {(index.parent / target).resolve() for target in targets}
    assert {page.resolve() for page in PAGES[1:] if page != index} == listed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_profiles_json_is_as_described(checkout):
    run_block(blocks("docs/guide/timing.md", "sh")[0], checkout)
    keys = json.loads((checkout / "profile.json").read_text()).keys() - {"schema", "generator"}
    described = (ROOT / "docs/reference/formats.md").read_text().partition("## A profile")[2]
    assert keys <= set(re.findall(r"`(\w+)`", described))
