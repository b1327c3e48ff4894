"""gen-cmake's files under projects that do not use find_package as its manual would have them."""

import pytest

from tests.support.callers import MAIN, SUMS_C
from tests.support.projects import assert_served_by, configure, generate, mapped_by
from tests.support.real import debian, prefix
from tests.support.shell import blasprobe, run

OWN_MODULE = 'message(FATAL_ERROR "the project\'s own module ran")'


@pytest.fixture(params=["newest", "oldest"])
def each_cmake(request, monkeypatch):
    if request.param == "oldest":
        folder = next(prefix("cmake-3.24").glob("lib/*/site-packages/cmake/data/bin"))
        monkeypatch.setenv("PATH", str(folder), prepend=":")
        assert "version 3.24" in run("cmake", "--version").stdout


def project(folder, *lines):
    start = (
        "cmake_minimum_required(VERSION 3.22)",
        "project(p C)",
        f"set(SOURCES {MAIN} {SUMS_C})",
    )
    (folder / "CMakeLists.txt").write_text("\n".join([*start, *lines]))


def provided(folder, *flags, status=0):
    option = f"-DCMAKE_PROJECT_TOP_LEVEL_INCLUDES={folder}/m/provider.cmake"
    return run("cmake", "-GNinja", "-S", folder, "-B", folder / "b", option, *flags, status=status)


def assert_built_on(backend, folder, *programs):
    run("cmake", "--build", folder / "b")
    for program in programs:
        assert_served_by(backend, mapped_by("env", "-i", folder / "b" / program))


@pytest.mark.usefixtures("each_cmake")
def test_the_printed_command_beats_a_projects_own_modules(tmp_path):
    told = blasprobe("gen-cmake", "--prefix", prefix("scipy-openblas32"), "-o", tmp_path / "m")
    assert f"cmake -DCMAKE_PROJECT_TOP_LEVEL_INCLUDES={tmp_path}/m/provider.cmake" in told.stdout
    backend = generate(tmp_path / "m", "--from", tmp_path / "m")
    (tmp_path / "cmake").mkdir()
    asked = {
        "LAPACK": "LAPACK::LAPACK",
        "LAPACKE 3.9 CONFIG": "${LAPACKE_LIBRARIES}",
        "cblas": "${CBLAS_LIBRARIES}",
        "OpenBLAS NO_MODULE PATHS /usr": "OpenBLAS::OpenBLAS",
    }
    lines = ["set(CMAKE_MODULE_PATH ${CMAKE_SOURCE_DIR}/cmake)", "find_package(Threads REQUIRED)"]
    (tmp_path / "threads.c").write_text(
        "#include <cblas.h>\nint threads(void) { return openblas_get_num_threads(); }"
    )
    for words, libraries in asked.items():
        name = words.split()[0]
        (tmp_path / f"cmake/Find{name}.cmake").write_text(OWN_MODULE)
        lines += [
            f"find_package({words} REQUIRED)",
            f"add_executable({name} ${{SOURCES}} threads.c)",
        ]
        lines.append(f"target_link_libraries({name} {libraries})")
    lines.append("add_compile_definitions(WIDTH=4 WITH_LAPACK WITH_cblas WITH_lapacke)")
    project(tmp_path, *lines, 'message(STATUS "path <${CMAKE_MODULE_PATH}>")')
    assert f"path <{tmp_path}/cmake>" in provided(tmp_path).stdout
    assert_built_on(backend, tmp_path, *(words.split()[0] for words in asked))


def test_what_the_backend_lacks_is_not_found_elsewhere(tmp_path):
    debian("liblapacke.so"), debian("openblas-pthread/cmake")
    generate(tmp_path / "m", "--lib", debian("blis-pthread/libblis.so"))
    lines = ["set(CMAKE_MODULE_PATH own)", "find_package(LAPACK)", "find_package(LAPACKE CONFIG)"]
    lines += ["set(BLA_STATIC ON)", "find_package(OpenBLAS)"]
    found = "${LAPACK_FOUND} ${LAPACKE_FOUND} ${OpenBLAS_FOUND}"
    project(tmp_path, *lines, f'message(STATUS "<{found} ${{CMAKE_MODULE_PATH}}>")')
    said = provided(tmp_path).stdout.replace(" 0", " FALSE")
    assert "<FALSE FALSE FALSE own>" in said
    project(tmp_path, "find_package(LAPACKE REQUIRED)")
    assert "--require lapacke" in " ".join(provided(tmp_path, status=1).stderr.split())


def test_a_project_that_uses_only_the_variables(tmp_path):
    debian("liblapacke.so")
    backend = generate(tmp_path / "m", "--prefix", prefix("scipy-openblas64"))
    project(
        tmp_path,
        "find_package(LAPACK REQUIRED)",
        "find_package(LAPACKE REQUIRED)",
        'if(NOT BLA_VENDOR STREQUAL "All")\n message(FATAL_ERROR "unknown vendor")\n endif()',
        "add_executable(p ${SOURCES})",
        "add_compile_definitions(WIDTH=8 WITH_cblas WITH_lapacke)",
        "target_link_libraries(p ${LAPACK_LIBRARIES})",
        'set_target_properties(p PROPERTIES LINK_FLAGS "-s ${LAPACK_LINKER_FLAGS}")',
    )
    configure(tmp_path / "m", tmp_path / "b", "-DBLA_SIZEOF_INTEGER=8", source=tmp_path)
    assert_built_on(backend, tmp_path, "p")


@pytest.mark.x86_64
def test_aocl_behind_a_shared_library(tmp_path):
    backend = generate(tmp_path / "m", "--prefix", prefix("aocl"), "--require", "lapack")
    assert (backend["vendor"], backend["complex_return"]) == ("aocl", "argument")
    project(
        tmp_path,
        "find_package(LAPACK REQUIRED)",
        "add_compile_definitions(WIDTH=4 WITH_LAPACK WITH_cblas WITH_lapacke)",
        f"add_library(sums SHARED {SUMS_C})",
        "target_link_libraries(sums PRIVATE LAPACK::LAPACK)",
        f"add_executable(p {MAIN})",
        "target_link_libraries(p sums)",
    )
    provided(tmp_path)
    assert_built_on(backend, tmp_path, "p")


@pytest.mark.usefixtures("each_cmake")
def test_find_library_gets_the_backend_and_another_blas_stops_the_project(tmp_path):
    rival = debian("blis-pthread")
    backend = generate(tmp_path / "m", "--prefix", prefix("scipy-openblas32"))
    project(
        tmp_path,
        f"find_library(FAST blis PATHS {rival} NO_DEFAULT_PATH)",
        "find_library(BLAS NAMES openblas blas PATHS /usr/lib REQUIRED)",
        "find_library(LAPACK lapack REQUIRED)",
        "find_path(HEADERS cblas.h REQUIRED)",
        "add_subdirectory(below)",
    )
    (tmp_path / "below").mkdir()
    (tmp_path / "below/CMakeLists.txt").write_text(
        "add_compile_definitions(WIDTH=4 WITH_LAPACK WITH_cblas)\n"
        "add_library(math INTERFACE)\n"
        "target_include_directories(math INTERFACE ${HEADERS})\n"
        "target_link_libraries(math INTERFACE ${FAST} ${LAPACK} ${BLAS})\n"
        "add_executable(p ${SOURCES})\n"
        "target_link_libraries(p math)\n"
        "add_executable(by_name ${SOURCES})\n"
        "target_include_directories(by_name PRIVATE ${HEADERS})\n"
        "target_link_libraries(by_name lapack blas)\n"
    )
    refusal = provided(tmp_path, status=1).stderr
    assert f"FAST is {rival}/libblis.so" in refusal
    assert "-DFAST=" in refusal
    assert "Warning" not in provided(tmp_path, "-DFAST=").stderr
    assert_built_on(backend, tmp_path, "below/p", "below/by_name")
    assert "nothing-found" in blasprobe("detect", "--prefix", tmp_path / "m", status=1).stderr
    project(tmp_path)
    assert "did not find the BLAS backend" in provided(tmp_path, "--fresh").stderr
