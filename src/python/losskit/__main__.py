from losskit_cli import main

raise SystemExit(main())
