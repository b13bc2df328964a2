from neyman.cli import main

main()
