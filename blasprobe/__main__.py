from blasprobe.cli import main

main()
