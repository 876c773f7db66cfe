from fieldlab_app.cli import main

main()
