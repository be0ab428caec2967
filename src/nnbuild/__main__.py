from nnbuild.cli.program import main

main()
