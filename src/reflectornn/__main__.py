from reflectornn.cli import main

main()
