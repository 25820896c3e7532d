from bosal.cli.main import main

main()
