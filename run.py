"""Set up a virtual environment in .venv, then run the example or the tests in it.

python run.py example
python run.py test [pytest's options]
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
TASKS = {
    "example": (".", ["examples/pollution.py"]),
    "test": (".[test]", ["-m", "pytest", "-n", "2", "--dist", "worksteal"]),
}


def main():
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("ridgeformula needs Python 3.11 or later.")
    requirement, command = TASKS[sys.argv[1]]
    home = Path(os.environ.get("RIDGEFORMULA_VENV", ROOT / ".venv")).expanduser().resolve()
    python = home / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        venv.create(home, with_pip=True)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the tests already run in parallel
    print(f"Installing into {home} ...", file=sys.stderr)
    install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-e", requirement]
    for arguments in (install, command + sys.argv[2:]):
        if status := subprocess.call([python, *arguments], cwd=ROOT):
            sys.exit(status)


if __name__ == "__main__":
    main()
