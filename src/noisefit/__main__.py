from noisefit.cli.app import main

main()
