from pymc_heckbvs.command.main import program

program()
