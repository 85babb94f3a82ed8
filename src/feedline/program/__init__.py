"""Operations on columns, and compiling them into one program."""
