from gridzoo.cli import main

main()
