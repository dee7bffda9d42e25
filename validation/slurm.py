"""Prove the Slurm profile on a real Slurm: python -m validation.slurm [FOLDER].

Run it where `sbatch` works, from an environment with the `slurm` extra; the nodes must see FOLDER.
It runs the bundled study locally and on the cluster, cancels one of its own jobs on the way, and
passes if that job is retried and all results are the same bytes.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LMLPIPE = [sys.executable, "-m", "lmlpipe"]
SUBMITTED = re.compile(r"submitted with SLURM jobid (\d+) \(log: .*rule_scan/")
MOST_SECONDS = 3600


def results(study: Path) -> dict[str, bytes]:
    outdir = study / "results"
    patterns = ("*.tsv", "*.parquet", "*.graphml", "bayesnet/*.tsv", "loglinear/*.tsv")
    paths = [path for pattern in patterns for path in outdir.glob(pattern)]
    return {str(path.relative_to(outdir)): path.read_bytes() for path in paths}


def run_and_cancel_a_scan(study: Path) -> str:
    log = study / "terminal.txt"
    with log.open("w") as output:
        command = [*LMLPIPE, "run", "study.yaml", "--profile", "slurm", "--verbose"]
        run = subprocess.Popen(command, cwd=study, stdout=output, stderr=output)
        try:
            while run.poll() is None and not SUBMITTED.search(log.read_text()):
                time.sleep(0.1)
            if found := SUBMITTED.search(log.read_text()):
                subprocess.run(["scancel", found[1]], check=True)
            run.wait(MOST_SECONDS)
        finally:
            run.terminate()
    if run.returncode:
        sys.exit(log.read_text()[-3000:])
    return log.read_text()


def main(folder: Path) -> None:
    local, cluster = folder / "local", folder / "cluster"
    for study in (local, cluster):
        subprocess.run([*LMLPIPE, "init", study], check=True, capture_output=True)
    subprocess.run([*LMLPIPE, "run", "study.yaml"], cwd=local, check=True, capture_output=True)
    text = run_and_cancel_a_scan(cluster)
    checks = {
        "the cancelled job was noticed": "CANCELLED" in text,
        "it was retried": "Trying to restart job" in text,
        f"all {len(results(local))} result tables are the same": results(local) == results(cluster),
    }
    print(f"{text.count('submitted with SLURM jobid')} jobs were submitted.")
    for name, passed in checks.items():
        print("pass" if passed else "FAIL", name)
    sys.exit(not all(checks.values()))


if __name__ == "__main__":
    if sys.argv[1:]:
        main(Path(sys.argv[1]).absolute())
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        main(Path(scratch).absolute())
