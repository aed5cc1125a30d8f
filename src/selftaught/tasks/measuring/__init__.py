"""What counting and outlining share: each answers with an amount of every class."""
