from newsloop.cli import main

main()
