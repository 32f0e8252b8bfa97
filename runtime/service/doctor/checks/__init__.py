"""One check a file. Each has `check(board)`, which yields findings; `examine.CHECKS` lists them."""
