from mtjudge.cli import main

main()
