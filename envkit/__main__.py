from envkit import main

raise SystemExit(main())
