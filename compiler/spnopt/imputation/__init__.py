"""Fill each row of a table with the proven joint MAP of its missing cells."""
