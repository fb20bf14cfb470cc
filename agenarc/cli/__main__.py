from agenarc.cli import main

main()
