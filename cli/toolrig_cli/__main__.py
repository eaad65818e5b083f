from toolrig_cli.main import main

main()
