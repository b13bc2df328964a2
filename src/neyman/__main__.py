from neyman.cli import run

run()
