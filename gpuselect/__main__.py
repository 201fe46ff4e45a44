from gpuselect.cli.main import main

raise SystemExit(main())
