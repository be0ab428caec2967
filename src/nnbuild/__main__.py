from nnbuild.cli import main

main()
