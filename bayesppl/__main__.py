from bayesppl.cli import main

raise SystemExit(main())
