from benchmarks.features.report import main

main()
