from bayesppl.cli import run

raise SystemExit(run())
