from quietct.cli import main

raise SystemExit(main())
