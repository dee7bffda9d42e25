"""Installed outside the checkout, the package does the main job."""

import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.pipeline.small_study import assert_same_results
from tests.support import ROOT, run_command, unavailable


def install(source, folder):
    """A new environment with the package, which borrows its dependencies from this one."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    pip = [folder / "bin" / "python", "-m", "pip", "install", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--ignore-installed", "--quiet", source], check=True, cwd=folder)
    return packages / "lmlpipe"


def init_and_run(environment, folder, *targets):
    lmlpipe = environment / "bin" / "lmlpipe"
    run_command([lmlpipe, "init", "my study"], folder, folder, check=True)
    command = [lmlpipe, "run", "my study/study.yaml", *targets, "--cores", "2"]
    run = run_command(command, folder, folder / "my study" / "results")
    assert run.returncode == 0, run.text
    return run


def test_from_a_wheel(tmp_path, hapmap):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", tmp_path]
    subprocess.run(build, check=True, cwd=ROOT)
    package = install(*tmp_path.glob("*.whl"), tmp_path / "an environment")
    assert (package / "bundled" / "workflow" / "Snakefile").exists()
    run = init_and_run(tmp_path / "an environment", tmp_path)
    assert_same_results(run.outdir, hapmap.outdir)
    assert list(package.rglob("*.nbc")), "the installed copy, not the checkout, should have run"


def test_from_a_git_url(tmp_path, hapmap):
    if not ((ROOT / ".git").exists() and shutil.which("git")):
        unavailable("needs git and a clone")
    install(f"git+{ROOT.as_uri()}", tmp_path / "environment")
    # As micromamba's environments, which come with no conda command.
    (tmp_path / "environment/conda-meta").mkdir()
    run = init_and_run(tmp_path / "environment", tmp_path, "selected.tsv")
    assert run.table("selected.tsv").equals(hapmap.table("selected.tsv"))


@pytest.mark.parametrize("name", ["study.yaml", "data"])
def test_init_writes_over_nothing(tmp_path, name):
    (tmp_path / name).write_text("mine")
    run = run_command([sys.executable, "-m", "lmlpipe", "init", "."], tmp_path, tmp_path)
    assert run.returncode != 0 and "exists already" in run.text
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
