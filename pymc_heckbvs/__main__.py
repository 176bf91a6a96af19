from pymc_heckbvs.command.main import main

raise SystemExit(main())
