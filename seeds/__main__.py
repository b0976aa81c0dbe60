from seeds.cli.main import main

main()
