from updater.cli.main import main

raise SystemExit(main())
