"""Local files and standard input become one LazyFrame."""
