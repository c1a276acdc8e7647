"""Running the `rbqe` command as a user would."""

import subprocess
import sys

from rbqe.core.shell import shell_command


def rbqe(*arguments: object) -> None:
    print(f"$ {shell_command('rbqe', *arguments)}", flush=True)
    if code := subprocess.run([sys.executable, "-m", "rbqe", *map(str, arguments)], check=False).returncode:
        raise SystemExit(code)
