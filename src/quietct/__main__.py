from quietct.cli import console

raise SystemExit(console())
