from gwcensus.cli import main

main()
