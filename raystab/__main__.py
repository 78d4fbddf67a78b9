from raystab.cli import main

main()
