from raystab.commands.app import main

main()
