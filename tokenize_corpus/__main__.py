from tokenize_corpus.cli.main import main

main()
